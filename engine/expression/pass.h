// Reductions of all kinds go through their inputs box by box. Those that read the same sources do so together.
#pragma once

#include "engine/expression/node.h"

namespace spillway::expression {

/// Work that needs all of one array, and leaves its results in `Evaluation::stored`. A column is the values that differ
/// only along the reduced axes.
class Pass : public std::enable_shared_from_this<Pass> {
 public:
  /// The state of one run. It is given each box of some columns, in order along every axis, and is then told to finish
  /// those. Other columns may follow.
  class Visit {
   public:
    virtual ~Visit() = default;
    virtual void take(const Box& box) = 0;
    virtual void finish() = 0;
  };

  virtual ~Pass() = default;

  const NodePtr& input() const { return input_; }
  const std::vector<bool>& reduced() const { return reduced_; }

  /// If not, it goes its own way, and `run` is not for it.
  virtual bool is_one_pass(const Evaluation& /*evaluation*/) const { return true; }
  /// What it holds for each column that it has begun.
  virtual size_t bytes_of_column() const = 0;
  virtual int64_t result_elements() const = 0;
  /// Whether other boxes would round differently. Its own then never follow from the budget.
  virtual bool depends_on_cell() const { return false; }
  /// The default has no more columns than a tile has elements, nor than there is room for.
  virtual Shape choose_cell(const Evaluation& evaluation) const;
  virtual std::unique_ptr<Visit> begin(Evaluation& evaluation, const Shape& cell) const = 0;

  /// Unless it has been run. It takes along the passes that are ready, and have a source in common with it.
  void run(Evaluation& evaluation) const;

 protected:
  Pass(NodePtr input, std::vector<bool> reduced) : input_(std::move(input)), reduced_(std::move(reduced)) {}
  /// For one that reduces the first axis.
  explicit Pass(NodePtr input);

  NodePtr input_;
  std::vector<bool> reduced_;
};

/// The entries for the axes that are not reduced.
template <class T>
std::vector<T> kept_of(const std::vector<T>& per_axis, const std::vector<bool>& reduced) {
  std::vector<T> result;
  for (size_t axis = 0; axis < per_axis.size(); ++axis) {
    if (!reduced[axis]) result.push_back(per_axis[axis]);
  }
  return result;
}

/// Half of the memory is left for the boxes that come and go.
int64_t columns_with_room(const Evaluation& evaluation, size_t bytes_of_column);

/// `cell`, multiplied along the axes that are not reduced until it has about so many columns.
Shape with_columns(Shape cell, const Shape& shape, const std::vector<bool>& reduced, int64_t columns);

/// The cell in which to read `node` where no more than `columns` of it can be in hand at once.
Shape cell_within(const Evaluation& evaluation, const Node& node, const std::vector<bool>& reduced, int64_t columns);

/// What a pass has stored under `key`.
NodePtr result_node(std::shared_ptr<const Pass> pass, const void* key, Shape shape, ElementType type);

}  // namespace spillway::expression
