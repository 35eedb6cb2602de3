// The nodes that expressions are made of. Shapes must have been checked by the caller.

#pragma once

#include <deque>
#include <optional>

#include "engine/core/picks.h"
#include "engine/expression/pass.h"
#include "engine/expression/piece_kernels.h"
#include "engine/expression/reduction_kernels.h"
#include "engine/tiles/foreign_task.h"

namespace spillway::expression {

/// An array outside the engine. Several threads may read at once.
struct BoxSource {
  Shape shape;
  ElementType type;
  Shape chunk;  ///< Empty if any box costs only its size.
  std::function<size_t(int64_t elements)> workspace_bytes;
  std::function<void(const Box&, Bytes out, Bytes workspace)> read;
  std::function<void(const Box&)> expect{};  ///< Is told each box when its task is submitted, or rehearsed.
  std::optional<size_t> file_axis{};         ///< If it is joined from several files.
  /// If it gives a number for a box, `read` may be given an `out` that lies that far into `workspace`, and then
  /// copies nothing.
  std::function<std::optional<size_t>(const Box&)> lead_in_place{};
};

NodePtr source_node(BoxSource source);
/// `type` has 64 bits.
NodePtr constant_node(long double value, ElementType type = ElementType::f64);

/// The operands have one shape. Connected nodes of this kind are computed together, in one pass over a box.
NodePtr map_node(Operator op, std::vector<NodePtr> operands, ElementType type);

/// The same in `whole`, which is int64 or uint64. The operands hold integers that fit it.
NodePtr whole_map_node(Operator op, std::vector<NodePtr> operands, ElementType whole);

/// Other nodes hand on their results in double, whatever type they would be stored in. This one rounds them.
NodePtr rounded_node(NodePtr operand, ElementType type);

/// 0, 1, 2 and so on, in double.
NodePtr index_node(int64_t length);

/// The kernel gets the result and then each operand, all in `type`, which is float or double.
NodePtr foreign_map_node(tiles::ForeignKernelPtr kernel, std::vector<NodePtr> operands, ElementType type);

/// Folds all values into one. The kernel gets a total for each column, and rows of values to fold into those.
NodePtr foreign_fold_node(tiles::ForeignKernelPtr kernel, double identity, NodePtr operand, ElementType type);

/// One axis of a view.
struct ViewAxis {
  int64_t length;
  std::optional<size_t> of{};  ///< The axis that it runs along; without one, the values repeat.
  int64_t step = 1;
};

/// Slices, transposes and broadcasts. `corner` is the element of `base` that comes first.
NodePtr view_node(NodePtr base, Shape corner, std::vector<ViewAxis> axes);

/// `order` names each axis of `base` once.
NodePtr transposed_node(const NodePtr& base, const std::vector<size_t>& order);
NodePtr pick_node(NodePtr base, size_t axis, Picks picks);

/// Of two matrices. Unless `type` is float32, it is taken in double.
NodePtr product_node(NodePtr a, NodePtr b, ElementType type);

/// Any number of statistics over the same axes of one array, from one pass.
class Reduction final : public Pass {
 public:
  /// `reduced` has a flag for each axis. A transposed array is gone through as it is stored.
  Reduction(NodePtr input, std::vector<bool> reduced);

  /// With a `type` of 64-bit integers, the statistic is a sum, a least or a greatest, and it is exact.
  NodePtr node(const Statistic& statistic, ElementType type);

  size_t bytes_of_column() const override { return Totals::kRows * sizeof(double); }
  int64_t result_elements() const override { return element_count(kept(input_->shape)); }
  bool depends_on_cell() const override { return true; }
  Shape choose_cell(const Evaluation& evaluation) const override;
  /// Stores a grid for each statistic, under its address.
  std::unique_ptr<Visit> begin(Evaluation& evaluation, const Shape& cell) const override;

 private:
  class Gathering;

  template <class T>
  std::vector<T> kept(const std::vector<T>& per_axis) const {
    return kept_of(per_axis, reduced_);
  }
  Piece with_reduced_axes_first(const Piece& piece) const;

  std::vector<size_t> result_order_;  // Transposes the results back, unless it is empty.
  std::deque<Statistic> statistics_;
};

}  // namespace spillway::expression
