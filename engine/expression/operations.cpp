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
    Piece piece(evaluation.queue(), box, type);
    const size_t room = source_.workspace_bytes(piece.elements());
    const schedule::Tile workspace(evaluation.queue(), room);
    const auto read = [&source = source_, box, bytes = piece.elements() * size_of(type), room](
                          device::View<std::byte> out, device::View<std::byte> spare) {
      source.read(box, {out.data, bytes}, {spare.data, room});
    };
    evaluation.queue().on_host(
        {"read", {.points = piece.elements(), .subject = this, .variant = box.empty() ? 0 : box[0].count}}, read,
        piece.write<std::byte>(), workspace.overwrite<std::byte>());
    return piece;
  }

 private:
  BoxSource source_;
};

class ConstantNode final : public Node {
 public:
  ConstantNode(uint64_t bits, ElementType stored) : bits_(bits) { type = stored; }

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

class MapNode final : public Node {
 public:
  MapNode(Operator op, std::vector<NodePtr> operands, ElementType result) : op_(op) {
    follow(std::move(operands));
    type = result;
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    return evaluate_as(evaluation, box, ElementType::f64);
  }

  Piece evaluate_as(Evaluation& evaluation, const Box& box, ElementType wanted) const override {
    std::vector<Piece> operands;
    operands.reserve(inputs.size());
    for (const NodePtr& operand : inputs) {
      const Piece piece = evaluation.input(*operand, box);
      operands.push_back(piece.as(float_or_double(piece.type())));
    }
    Piece result(evaluation.queue(), box, float_or_double(wanted));
    submitter_of(op_)(op_, operands, result);
    return result.as(wanted);
  }

 private:
  using Submitter = void (*)(Operator, const std::vector<Piece>&, Piece&);

  static Submitter submitter_of(Operator op) {
    if (op == Operator::add) return submit<Operator::add>;
    if (op == Operator::subtract) return submit<Operator::subtract>;
    if (op == Operator::multiply) return submit<Operator::multiply>;
    return op == Operator::divide ? submit<Operator::divide> : submit<Operator::constant>;
  }

  template <Operator kOperator>
  static void submit(Operator op, const std::vector<Piece>& operands, Piece& result) {
    const auto operand = [&](size_t index) -> const Piece& { return operands[std::min(index, operands.size() - 1)]; };
    const auto is_float = [](const Piece& piece) { return piece.type() == ElementType::f32; };
    const MapSettings settings{
        op, {is_float(operand(0)), is_float(operand(1)), is_float(operand(2))}, is_float(result)};
    tiles::submit_kernel<MapPoints<kOperator>>(
        result.queue(), {1, result.elements()}, settings, operand(0).template read<std::byte>(),
        operand(1).template read<std::byte>(), operand(2).template read<std::byte>(), result.write<std::byte>());
  }

  Operator op_;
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
  return std::make_shared<RoundedNode>(std::move(operand), type);
}

NodePtr index_node(int64_t length) { return std::make_shared<IndexNode>(length); }

NodePtr map_node(Operator op, std::vector<NodePtr> operands, ElementType type) {
  return std::make_shared<MapNode>(op, std::move(operands), type);
}

}  // namespace spillway::expression
