#include "engine/core/lists.h"
#include "engine/device/gpu.h"
#include "engine/expression/operations.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {

/// The totals of some neighbouring results. Where those are few, each is gathered in several lanes, to give all
/// threads work.
class Gatherer {
 public:
  Gatherer(schedule::TaskQueue& queue, Range results, int64_t lanes, const std::deque<Statistic>& statistics)
      : queue_(queue), results_(results), lanes_(lanes) {
    for (const Statistic& statistic : statistics) {
      if (is_wide_integer(statistic.type)) {
        const schedule::Tile& totals = exact_[&statistic] = schedule::Tile(queue, columns() * sizeof(uint64_t));
        tiles::submit_kernel<Fill<uint64_t>>(queue, {1, columns()}, neutral_bits(statistic),
                                             totals.overwrite<uint64_t>());
      } else if (!totals_) {
        totals_ = schedule::Tile(queue, Totals::kRows * columns() * sizeof(double));
        tiles::submit_kernel<ClearTotals>(queue, {1, columns()}, device::NoSettings(),
                                          totals_.overwrite<double>(columns()));
      }
    }
  }

  /// `values` has rows of `width` results. With several lanes, that is all of them.
  void add(const Piece& values, int64_t width) const {
    for (const auto& [statistic, totals] : exact_)
      statistic->type == ElementType::i64 ? add_exactly<int64_t>(values, width, *statistic)
                                          : add_exactly<uint64_t>(values, width, *statistic);
    if (totals_ && values.type() == ElementType::f32) return add_to_totals<float>(values, width);
    if (totals_) add_to_totals<double>(values.as(ElementType::f64), width);
  }

  void finish(const Statistic& statistic, int64_t values_each, Piece& out) const {
    if (statistic.type == ElementType::i64) return finish_exactly<int64_t>(statistic, out);
    if (statistic.type == ElementType::u64) return finish_exactly<uint64_t>(statistic, out);
    tiles::submit_kernel<FinishStatistic>(
        queue_, {lanes_, results_.count},
        FinishStatistic::Settings{statistic, results_.count, static_cast<double>(values_each)},
        totals_.read<double>(columns()), out.write<double>().from(0, results_.first));
  }

 private:
  int64_t columns() const { return lanes_ * results_.count; }

  static uint64_t neutral_bits(const Statistic& statistic) {
    const uint64_t least = statistic.type == ElementType::i64 ? uint64_t{1} << 63 : 0;
    return statistic.kind == Statistic::Kind::sum ? 0 : (statistic.kind == Statistic::Kind::least ? ~least : least);
  }

  template <class Whole>
  static typename FoldWholes<Whole>::Settings fold_of(const Statistic& statistic, bool accumulate) {
    const Operator extreme = statistic.kind == Statistic::Kind::least ? Operator::minimum : Operator::maximum;
    return {statistic.kind == Statistic::Kind::sum ? Operator::add : extreme,
            static_cast<Whole>(neutral_bits(statistic)), accumulate};
  }

  /// Calls `launch(device, extent, values, totals)` for the rows that fill all lanes, and for those that are left.
  template <class T, class Total, class Launch>
  void submit_rows(const Piece& values, int64_t width, schedule::Operand<Total> totals, Launch launch) const {
    const int64_t rows = values.elements() / width;
    const device::Extent whole{rows / lanes_, columns()};
    const device::Extent rest{1, rows % lanes_ * width};
    const auto run = [whole, rest, launch](device::Device& device, device::View<const T> in, device::View<Total> sums) {
      for (const device::Extent extent : {whole, rest}) {
        if (extent.rows * extent.columns == 0) continue;
        launch(device, extent, in, sums);
        in.data += extent.rows * in.stride;
      }
    };
    queue_.compute({"reduce", {.points = rows * columns() / lanes_}}, run,
                   values.read<T>(lanes_ * width).from(0, results_.first), totals);
  }

  template <class Real>
  void add_to_totals(const Piece& values, int64_t width) const {
    submit_rows<Real>(values, width, totals_.update<double>(columns()),
                      [](device::Device& device, device::Extent extent, auto in, auto totals) {
                        device::launch(device, {1, extent.columns}, ChooseOrigins<Real>{in, totals, extent.rows});
                        device::launch(device, extent, AddToTotals<Real>{in, totals});
                      });
  }

  template <class Whole>
  void add_exactly(const Piece& values, int64_t width, const Statistic& statistic) const {
    const auto fold = [settings = fold_of<Whole>(statistic, true)](device::Device& device, device::Extent extent,
                                                                   auto in, auto totals) {
      device::launch(device, extent, FoldWholes<Whole>{in, totals, settings});
    };
    submit_rows<Whole>(values, width, exact_.at(&statistic).update<Whole>(), fold);
  }

  template <class Whole>
  void finish_exactly(const Statistic& statistic, Piece& out) const {
    tiles::submit_kernel<FoldWholes<Whole>>(queue_, {lanes_, results_.count}, fold_of<Whole>(statistic, false),
                                            exact_.at(&statistic).read<Whole>(results_.count),
                                            out.write<Whole>().from(0, results_.first));
  }

  schedule::TaskQueue& queue_;
  Range results_;
  int64_t lanes_;
  schedule::Tile totals_;
  std::map<const Statistic*, schedule::Tile> exact_;
};

Reduction::Reduction(NodePtr input, std::vector<bool> reduced) : Pass(std::move(input), std::move(reduced)) {
  std::vector<size_t> order;
  NodePtr stored = input_->in_stored_order(order);
  if (!stored) return;
  input_ = std::move(stored);
  reduced_ = collect(order, [&](size_t axis) -> bool { return reduced_[axis]; });
  order = kept(order);
  result_order_.resize(order.size());
  std::iota(result_order_.begin(), result_order_.end(), 0);
  std::ranges::sort(result_order_, {}, [&](size_t axis) { return order[axis]; });
}

NodePtr Reduction::node(const Statistic& statistic, ElementType type) {
  statistics_.emplace_back(statistic).type = is_wide_integer(type) ? type : ElementType::f64;
  const NodePtr result = result_node(shared_from_this(), &statistics_.back(), kept(input_->shape), type);
  return result_order_.empty() ? result : transposed_node(result, result_order_);
}

Shape Reduction::choose_cell(const Evaluation& evaluation) const {
  // Totals are read and written once a tile, so a tile should bring each of them several values. More would
  // leave the runs in a file too short to be read fast.
  constexpr int64_t kValuesEach = 8;
  constexpr int64_t kTilesOfChunks = 4;  // What a box may grow to where one chunk is most of a tile.
  const Shape& shape = input_->shape;
  Shape grain = input_->grain;
  const int64_t tiles = element_count(grain) > 1 ? kTilesOfChunks : 1;
  int64_t wanted = std::min(kValuesEach, tiles * evaluation.tile_elements() / element_count(grain));
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (!reduced_[axis] || wanted <= 1) continue;
    grain[axis] = std::max(grain[axis], std::min(wanted, shape[axis]));
    wanted /= std::max<int64_t>(1, std::min(grain[axis], shape[axis]));
  }
  // Each piece of a result has a record outside the budget, so their number is held down.
  constexpr int64_t kMostResultPieces = 8192;
  return with_columns(evaluation.cell_for(*input_, shape, grain), shape, reduced_,
                      element_count(kept(shape)) * std::ssize(statistics_) / kMostResultPieces);
}

Piece Reduction::with_reduced_axes_first(const Piece& piece) const {
  const Placing stored = piece.placing(piece.box());
  Box box;
  Placing source;
  for (const bool reduced : {true, false}) {
    for (size_t axis = 0; axis < reduced_.size(); ++axis) {
      if (reduced_[axis] != reduced || piece.box()[axis].count == 1) continue;
      box.push_back(piece.box()[axis]);
      source.steps.push_back(stored.steps[axis]);
    }
  }
  const ElementType type = is_wide_integer(piece.type()) ? piece.type() : float_or_double(piece.type());
  if (source.steps == strides_of(shape_of(box))) return piece.as(type);
  Piece turned(piece.queue(), box, type);
  turned.copy(box, piece, source);
  return turned;
}

/// The columns of a cell have totals from their first box to their last.
class Reduction::Gathering final : public Visit {
 public:
  Gathering(const Reduction& reduction, Evaluation& evaluation)
      : reduction_(reduction),
        evaluation_(evaluation),
        values_each_(element_count(reduction.input_->shape) / reduction.result_elements()) {}

  void take(const Box& box) override {
    const Box results = reduction_.kept(box);
    const std::deque<Gatherer>& gatherers = gatherers_of(results);
    const Piece values = reduction_.with_reduced_axes_first(evaluation_.input(*reduction_.input_, box));
    for (const Gatherer& gatherer : gatherers) gatherer.add(values, volume_of(results));
    for (size_t axis = 0; axis < box.size(); ++axis) {
      if (reduction_.reduced_[axis] && box[axis].end() < reduction_.input_->shape[axis]) return;
    }
    close(results);
  }

  void finish() override {
    for (const Box& results : keys_of(gatherers_)) close(results);
  }

 private:
  const std::deque<Gatherer>& gatherers_of(const Box& results) {
    std::deque<Gatherer>& all = gatherers_[results];
    if (!all.empty()) return all;
    schedule::TaskQueue& queue = evaluation_.queue();
    const int64_t most_columns = std::max<int64_t>(1, evaluation_.tile_elements() / 16);
    const int64_t lanes = std::clamp<int64_t>(
        std::min<int64_t>(queue.device().gpu() ? 8192 : 512, most_columns) / volume_of(results), 1, values_each_);
    for_each_cell({{0, volume_of(results)}}, {most_columns},
                  [&](const Box& some) { all.emplace_back(queue, some[0], lanes, reduction_.statistics_); });
    return all;
  }

  void close(const Box& results) {
    for (const Statistic& statistic : reduction_.statistics_) {
      for (const Gatherer& gatherer : gatherers_.at(results))
        gatherer.finish(statistic, values_each_, evaluation_.stored.at(&statistic).at(results));
    }
    gatherers_.erase(results);
  }

  const Reduction& reduction_;
  Evaluation& evaluation_;
  int64_t values_each_;
  std::map<Box, std::deque<Gatherer>> gatherers_;  // By their results.
};

std::unique_ptr<Pass::Visit> Reduction::begin(Evaluation& evaluation, const Shape& cell) const {
  for (const Statistic& statistic : statistics_)
    evaluation.stored.try_emplace(&statistic, evaluation.queue(), kept(input_->shape), kept(cell), statistic.type);
  return std::make_unique<Gathering>(*this, evaluation);
}

}  // namespace spillway::expression
