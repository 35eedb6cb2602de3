#include "engine/expression/operations.h"

#include "engine/core/lists.h"
#include "engine/tiles/kernel_task.h"

#include <bit>

namespace spillway::expression {
namespace {

class SourceNode final : public Node {
 public:
  explicit SourceNode(BoxSource source) : source_(std::move(source)) {
    shape = source_.shape;
    type = source_.type;
    grain = source_.chunk.empty() ? Shape(shape.size(), 1) : source_.chunk;
    file_axis = source_.file_axis;
    AxisOrder order = c_order(shape);
    std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return axis != file_axis; });
    add_order(std::move(order));
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    if (source_.expect) source_.expect(box);
    // Beside a GPU the host's cores have time to copy, and one more page can cost a whole block of managed memory.
    if (source_.lead_in_place && !evaluation.queue().device().gpu()) {
      if (const std::optional<size_t> lead = source_.lead_in_place(box)) return read_in_place(evaluation, box, *lead);
    }
    Piece piece(evaluation.queue(), box, type);
    piece.mark_from_host();
    const size_t room = source_.workspace_bytes(piece.elements());
    const schedule::Tile workspace(evaluation.queue(), room);
    const auto read = [&source = source_, box, bytes = piece.elements() * size_of(type), room](
                          device::View<std::byte> out, device::View<std::byte> spare) {
      source.read(box, {out.data, bytes}, {spare.data, room});
    };
    evaluation.queue().on_host(label_of(box), read, piece.write<std::byte>(), workspace.overwrite<std::byte>());
    return piece;
  }

 private:
  schedule::TaskLabel label_of(const Box& box) const {
    return {"read", {.points = volume_of(box), .subject = this, .variant = box.empty() ? 0 : box[0].count}};
  }

  Piece read_in_place(Evaluation& evaluation, const Box& box, size_t lead) const {
    Piece piece(evaluation.queue(), box, type, lead);
    piece.mark_from_host();
    const auto read = [&source = source_, box, lead,
                       bytes = piece.elements() * size_of(type)](device::View<std::byte> out) {
      source.read(box, {out.data, bytes}, {out.data - lead, Piece::padded_bytes(bytes)});
    };
    evaluation.queue().on_host(label_of(box), read, piece.write<std::byte>());
    return piece;
  }

  BoxSource source_;
};

class ConstantNode final : public Node {
 public:
  ConstantNode(uint64_t bits, ElementType stored) : bits_(bits) { type = stored; }

  std::optional<double> constant() const override {
    return type == ElementType::f64 ? std::optional(std::bit_cast<double>(bits_)) : std::nullopt;
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    Piece piece(evaluation.queue(), box, type);
    tiles::submit_kernel<Fill<uint64_t>>(evaluation.queue(), {1, 1}, bits_, piece.write<uint64_t>());
    return piece;
  }

 private:
  uint64_t bits_;
};

class IndexNode final : public Node {
 public:
  explicit IndexNode(int64_t length) {
    shape = {length};
    grain = {1};
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    Piece piece(evaluation.queue(), box, ElementType::f64);
    tiles::submit_kernel<CountUp>(evaluation.queue(), {1, box[0].count}, static_cast<double>(box[0].first),
                                  piece.write<double>());
    return piece;
  }
};

template <class Whole>
class WholeMapNode final : public Node {
 public:
  WholeMapNode(Operator op, std::vector<NodePtr> operands, ElementType whole) : op_(op), whole_(whole) {
    follow(std::move(operands));
    type = gives_truth(op) ? ElementType::u8 : whole;
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    const auto operands =
        collect(inputs, [&](const NodePtr& operand) { return evaluation.input(*operand, box).as(whole_); });
    const auto read = [&](size_t index) {
      return operands[std::min(index, operands.size() - 1)].template read<Whole>();
    };
    Piece result(evaluation.queue(), box, whole_);
    tiles::submit_kernel<MapWholes<Whole>>(evaluation.queue(), {1, result.elements()}, op_, read(0), read(1), read(2),
                                           result.write<Whole>());
    return gives_truth(op_) ? result.as(ElementType::f64) : result;
  }

 private:
  Operator op_;
  ElementType whole_;
};

class RoundedNode final : public Node {
 public:
  RoundedNode(NodePtr operand, ElementType rounded) {
    follow({std::move(operand)});
    type = rounded;
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    return evaluation.input(*inputs[0], box).as(type);
  }
};

}  // namespace

NodePtr source_node(BoxSource source) { return std::make_shared<SourceNode>(std::move(source)); }

NodePtr constant_node(long double value, ElementType type) {
  if (type == ElementType::f64)
    return std::make_shared<ConstantNode>(std::bit_cast<uint64_t>(static_cast<double>(value)), type);
  return std::make_shared<ConstantNode>(
      value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value), type);
}

NodePtr whole_map_node(Operator op, std::vector<NodePtr> operands, ElementType whole) {
  if (whole == ElementType::u64) return std::make_shared<WholeMapNode<uint64_t>>(op, std::move(operands), whole);
  return std::make_shared<WholeMapNode<int64_t>>(op, std::move(operands), whole);
}

NodePtr rounded_node(NodePtr operand, ElementType type) {
  if (type == ElementType::f32) return map_node(Operator::to_float, {std::move(operand)}, type);
  return std::make_shared<RoundedNode>(std::move(operand), type);
}

NodePtr index_node(int64_t length) { return std::make_shared<IndexNode>(length); }

}  // namespace spillway::expression
