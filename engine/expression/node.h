#pragma once

#include <optional>
#include <set>

#include "engine/expression/operators.h"
#include "engine/expression/piece.h"

namespace spillway::expression {

class Evaluation;
class Node;
class Pass;
using NodePtr = std::shared_ptr<const Node>;

/// Axes from the fastest in a file to the slowest, without those of length 1.
using AxisOrder = std::vector<size_t>;

AxisOrder c_order(const Shape& shape);

/// Is handed all rows of an array, in order. Each range but the last is a multiple of `unit`.
struct RowTaker {
  int64_t unit;
  std::function<void(Range rows)> take;
};

/// An array that is computed a box at a time. A chain of nodes therefore makes one pass over its inputs.
class Node {
 public:
  virtual ~Node() = default;

  /// Submits whatever needs whole inputs. Those have been prepared.
  virtual void prepare(Evaluation& /*evaluation*/) const {}
  /// In place of `prepare`, if it `is_made_in_rows`. Rows can be evaluated only while `taker` has them.
  virtual void stream_rows(Evaluation& /*evaluation*/, const RowTaker& /*taker*/) const {}
  /// In `type`, or in double.
  virtual Piece evaluate(Evaluation& evaluation, const Box& box) const = 0;
  virtual Piece evaluate_as(Evaluation& evaluation, const Box& box, ElementType wanted) const {
    return evaluate(evaluation, box).as(wanted);
  }
  /// Nothing unless it applies an operator to its inputs in double, and so can be part of a chain.
  virtual std::optional<Operator> element_wise() const { return std::nullopt; }
  /// Nothing unless all its values are one double, which is known already.
  virtual std::optional<double> constant() const { return std::nullopt; }
  /// Null unless it is the transpose of a matrix.
  virtual NodePtr transpose_of() const { return nullptr; }
  /// Null unless it takes the axes of another array out of order. Otherwise it gives the same values with the axes in
  /// that array's order, and sets `order` to the axis of this node that each of them is.
  virtual NodePtr in_stored_order(std::vector<size_t>& /*order*/) const { return nullptr; }
  /// Null unless its values are the result of one.
  virtual const Pass* pass() const { return nullptr; }
  /// Null unless one other node makes it together with its siblings. Streaming any of those gives the rows of all.
  virtual const Node* maker() const { return nullptr; }
  /// Whether a kernel of the user's own has a part in it.
  bool has_foreign_code() const;

  Shape shape;
  ElementType type = ElementType::f64;  ///< That it is stored in. Arithmetic is in double, or in 64-bit integers.
  Shape grain;                          ///< Boxes are cheapest in multiples of this.
  std::vector<NodePtr> inputs;
  std::vector<AxisOrder> orders;    ///< Each of the ways in which its sources are stored.
  std::optional<size_t> file_axis;  ///< Along which the files of a source follow each other.
  bool is_foreign = false;
  bool is_made_beforehand = false;  ///< Only `prepare` evaluates its inputs.
  bool is_made_in_rows = false;

 protected:
  /// Takes inputs of one shape, and from them its own shape and grain.
  void follow(std::vector<NodePtr> operands);
  void add_order(AxisOrder order);
};

/// Calls `visitor` once for `last`, and once for each input of a node for which it returns true.
void visit_graph(const Node& last, const std::function<bool(const Node&)>& visitor);

/// Whether they have one shape, and evaluating both at once would spare some reading.
bool share_a_source(const Node& one, const Node& other);

/// The evaluation of some nodes on a queue.
class Evaluation {
 public:
  /// `room_bytes` is the memory that kernels have. It decides the order of tasks and where chains are cut, never a
  /// value. The same goes for `shares`, the number of ranks that it keeps busy at once.
  Evaluation(schedule::TaskQueue& queue, int64_t tile_elements, size_t room_bytes, int64_t shares = 1)
      : queue_(queue), tile_elements_(tile_elements), room_bytes_(room_bytes), shares_(shares) {}

  schedule::TaskQueue& queue() const { return queue_; }
  int64_t tile_elements() const { return tile_elements_; }
  size_t room_bytes() const { return room_bytes_; }
  int64_t shares() const { return shares_; }

  /// Grains that are larger than this are not honoured.
  static int64_t most_elements(int64_t tile_elements) { return 8 * tile_elements; }

  /// About a tile's worth of `shape`, in multiples of `grain`, with runs as long as can be in the node's sources.
  Shape cell_for(const Node& node, const Shape& shape, const Shape& grain) const;
  Shape cell_for(const Node& node) const { return cell_for(node, node.shape, node.grain); }
  /// The same for a result that is written in C order, or else in chunks of `unit`. It is a multiple of those
  /// whatever that costs.
  Shape cell_to_write(const Node& node, const Shape& unit, size_t element_bytes) const;

  /// Tells it of a node that will be prepared, so that passes for several can be shared.
  void expect(const Node& node);
  void prepare(const Node& node);
  bool is_prepared(const Node& node) const { return prepared_.contains(&node); }
  /// Prepares `node`, and calls `body` in C order with each cell, for it to evaluate that. If the node is a product, or
  /// a chain of operators on one, the first cells come while later rows are still to be multiplied. The same goes for
  /// frames. `body` may also evaluate that cell of the `companions`.
  void prepare_cell_by_cell(const Node& node, const Shape& cell, const std::function<void(const Box&)>& body,
                            const std::vector<const Node*>& companions = {});

  /// For the last node of a chain.
  Piece evaluate(const Node& node, const Box& box, std::optional<ElementType> wanted = {});
  /// For the inputs of a node. What a chain uses twice is computed once.
  Piece input(const Node& node, const Box& box);
  /// Lets go of what `input` has computed, as `evaluate` does.
  void forget_inputs() { recent_.clear(); }

  /// What nodes have prepared, under keys of their choice.
  std::map<const void*, PieceGrid> stored;
  /// The same for other things, such as steppers and the programs of chains.
  std::map<const void*, std::shared_ptr<void>> kept;
  /// What a node may be asked for again.
  std::map<const Node*, Piece> last_made;
  std::vector<const Pass*> passes;  ///< Those that are expected.
  std::set<const Pass*> finished_passes;

 private:
  schedule::TaskQueue& queue_;
  int64_t tile_elements_;
  size_t room_bytes_;
  int64_t shares_;
  std::set<const Node*> prepared_;
  std::map<std::pair<const Node*, Box>, Piece> recent_;
};

}  // namespace spillway::expression
