#include "engine/core/lists.h"
#include "engine/expression/operations.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

class ForeignMapNode final : public Node {
 public:
  ForeignMapNode(tiles::ForeignKernelPtr kernel, std::vector<NodePtr> operands, ElementType result)
      : kernel_(std::move(kernel)) {
    follow(std::move(operands));
    type = result;
    is_foreign = true;
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    auto operands = collect(
        inputs, [&](const NodePtr& operand) { return evaluation.input(*operand, box).as(type).without_lead(); });
    Piece result(evaluation.queue(), box, type);
    std::vector<schedule::Access> accesses{result.write<std::byte>().access()};
    for (const Piece& operand : operands) accesses.push_back(operand.read<std::byte>().access());
    tiles::submit_foreign(evaluation.queue(), "map", kernel_, {1, result.elements()}, std::move(accesses));
    return result;
  }

 private:
  tiles::ForeignKernelPtr kernel_;
};

class ForeignFoldNode final : public Node {
 public:
  ForeignFoldNode(tiles::ForeignKernelPtr kernel, double identity, NodePtr operand, ElementType result)
      : kernel_(std::move(kernel)), identity_(identity) {
    inputs = {std::move(operand)};
    is_made_beforehand = true;
    type = result;
    is_foreign = true;
  }

  /// Values are gathered in many lanes, to give all threads work, and the lanes are folded last.
  void prepare(Evaluation& evaluation) const override {
    schedule::TaskQueue& queue = evaluation.queue();
    const Node& operand = *inputs[0];
    const int64_t lanes = std::min<int64_t>(queue.device().gpu() ? 8192 : 640, evaluation.tile_elements());
    Piece partial = fresh_totals(queue, {{0, lanes}});
    repeat_for_cells(queue, whole_box(operand.shape), evaluation.cell_for(operand),
                     [&](const Box& box) { fold(evaluation.evaluate(operand, box, type), partial); });
    Piece result = fresh_totals(queue, {});
    fold(partial, result);
    evaluation.last_made.insert_or_assign(this, result);
  }

  Piece evaluate(Evaluation& evaluation, const Box& /*box*/) const override { return evaluation.last_made.at(this); }

 private:
  Piece fresh_totals(schedule::TaskQueue& queue, const Box& box) const {
    Piece totals(queue, box, ElementType::f64);
    tiles::submit_kernel<Fill<double>>(queue, {1, totals.elements()}, identity_, totals.write<double>());
    return totals.as(type);
  }

  void fold(const Piece& values, Piece& totals) const {
    tiles::require_code_for(totals.queue(), kernel_->has_gpu_code);
    const int64_t lanes = totals.elements();
    const device::Extent whole{values.elements() / lanes, lanes};
    const device::Extent rest{1, values.elements() % lanes};
    const auto run = [this, whole, rest](device::Device& device, device::View<std::byte> sums,
                                         device::View<const std::byte> in) {
      for (const device::Extent extent : {whole, rest}) {
        const std::array<void*, 2> tiles{sums.data, const_cast<std::byte*>(in.data)};
        if (extent.rows * extent.columns > 0) kernel_->launch(device, extent, tiles.data());
        in.data += extent.rows * extent.columns * size_of(type);
      }
    };
    totals.queue().compute({"reduce", {.points = values.elements(), .subject = this}}, run, totals.write<std::byte>(),
                           values.read<std::byte>());
  }

  tiles::ForeignKernelPtr kernel_;
  double identity_;
};

}  // namespace

NodePtr foreign_map_node(tiles::ForeignKernelPtr kernel, std::vector<NodePtr> operands, ElementType type) {
  return std::make_shared<ForeignMapNode>(std::move(kernel), std::move(operands), type);
}

NodePtr foreign_fold_node(tiles::ForeignKernelPtr kernel, double identity, NodePtr operand, ElementType type) {
  return std::make_shared<ForeignFoldNode>(std::move(kernel), identity, std::move(operand), type);
}

}  // namespace spillway::expression
