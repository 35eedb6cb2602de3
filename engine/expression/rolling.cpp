// Statistics of moving windows, and cumulative sums. Both have their axis first.
#include "engine/expression/fold_kernels.h"
#include "engine/expression/group_states.h"
#include "engine/expression/pass.h"
#include "engine/expression/series.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

Box columns_of(Box box) {
  box[0] = {};
  return box;
}

/// It keeps the blocks of its input that the next windows will need, as tiles that may spill.
class RollingNode final : public Node {
 public:
  RollingNode(NodePtr input, GroupsPtr windows, const Statistic& statistic, ElementType result)
      : windows_(std::move(windows)), statistic_(statistic) {
    // States are loaded and stored once for each block, which should therefore bring several values.
    constexpr int64_t kLeastRows = 8;
    follow({std::move(input)});
    type = result;
    if (element_count(grain) == 1) grain[0] = std::min(kLeastRows, shape[0]);
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    std::shared_ptr<void>& kept = evaluation.kept[this];
    if (!kept) kept = std::make_shared<Strands>();
    Strands& strands = *std::static_pointer_cast<Strands>(kept);
    std::map<int64_t, Piece>& blocks = strands[columns_of(box)];

    const int64_t fitting = std::max<int64_t>(1, evaluation.tile_elements() * box[0].count / volume_of(box));
    const int64_t chunk = inputs[0]->grain[0];
    const int64_t block_rows = chunk <= Evaluation::most_elements(fitting) ? round_up(fitting, chunk) : fitting;
    const int64_t first = windows_->extent(box[0].first).first / block_rows;
    const int64_t last = (windows_->extent(box[0].end() - 1).end() - 1) / block_rows;
    GroupStates states(evaluation.queue(), windows_, box, GroupStates::family_of(statistic_));
    for (int64_t number = first; number <= last; ++number) {
      Box part = box;
      part[0] = Range{number * block_rows, block_rows}.overlap({0, shape[0]});
      if (!blocks.contains(number)) {
        const Piece given = evaluation.input(*inputs[0], part);
        blocks.emplace(number, given.as(float_or_double(given.type())));
      }
      states.add(blocks.at(number), windows_->runs_within(part[0]).overlap(box[0]));
    }
    std::erase_if(blocks, [&](const auto& block) { return block.first < first || block.first > last; });
    if (box[0].end() == shape[0]) strands.erase(columns_of(box));
    Piece result(evaluation.queue(), box, ElementType::f64);
    states.finish(statistic_, result);
    return result;
  }

 private:
  /// By their columns, and then by their numbers.
  using Strands = std::map<Box, std::map<int64_t, Piece>>;

  GroupsPtr windows_;
  Statistic statistic_;
};

class CumulativeSum final : public Pass {
 public:
  CumulativeSum(NodePtr input, bool skips_nan, ElementType type)
      : Pass(std::move(input)), skips_nan_(skips_nan), type_(type) {}

  size_t bytes_of_column() const override { return sizeof(double); }
  int64_t result_elements() const override { return element_count(input_->shape); }

  std::unique_ptr<Visit> begin(Evaluation& evaluation, const Shape& cell) const override {
    evaluation.stored.try_emplace(this, evaluation.queue(), input_->shape, cell, type_);
    return std::make_unique<Adder>(*this, evaluation);
  }

 private:
  class Adder final : public Visit {
   public:
    Adder(const CumulativeSum& pass, Evaluation& evaluation) : pass_(pass), evaluation_(evaluation) {}

    void take(const Box& box) override {
      if (is_wide_integer(pass_.type_)) return add_up<uint64_t, uint64_t>(box);
      pass_.type_ == ElementType::f32 ? add_up<float, double>(box) : add_up<double, double>(box);
    }
    void finish() override { sums_.clear(); }

   private:
    template <class Stored, class Sum>
    void add_up(const Box& box) {
      const int64_t columns = volume_of(box) / box[0].count;
      const auto [found, is_new] = sums_.try_emplace(columns_of(box), evaluation_.queue(), columns * sizeof(Sum));
      const schedule::Tile& sums = found->second;
      const Piece values = evaluation_.input(*pass_.input_, box).as(pass_.type_);
      tiles::submit_kernel<AddUp<Stored, Sum>>(
          evaluation_.queue(), {1, columns},
          typename AddUp<Stored, Sum>::Settings{box[0].count, !is_new, pass_.skips_nan_}, values.read<Stored>(columns),
          is_new ? sums.overwrite<Sum>() : sums.update<Sum>(),
          evaluation_.stored.at(&pass_).at(box).write<Stored>(columns));
    }

    const CumulativeSum& pass_;
    Evaluation& evaluation_;
    std::map<Box, schedule::Tile> sums_;
  };

  bool skips_nan_;
  ElementType type_;
};

}  // namespace

NodePtr rolling_node(const NodePtr& input, size_t axis, GroupsPtr windows, const Statistic& statistic,
                     ElementType type) {
  return with_axis_moved(
      std::make_shared<RollingNode>(with_axis_moved(input, axis, 0), std::move(windows), statistic, type), 0, axis);
}

NodePtr cumulative_sum_node(const NodePtr& input, size_t axis, bool skips_nan, ElementType type) {
  const auto pass = std::make_shared<CumulativeSum>(with_axis_moved(input, axis, 0), skips_nan, type);
  return with_axis_moved(result_node(pass, pass.get(), pass->input()->shape, type), 0, axis);
}

}  // namespace spillway::expression
