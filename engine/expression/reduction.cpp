#include "engine/core/lists.h"
#include "engine/device/gpu.h"
#include "engine/expression/operations.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

class StatisticNode final : public Node {
 public:
  StatisticNode(std::shared_ptr<const Reduction> reduction, const Statistic& statistic)
      : reduction_(std::move(reduction)), statistic_(statistic) {
    is_made_beforehand = true;
  }

  void prepare(Evaluation& evaluation) const override {
    if (!evaluation.stored.contains(&statistic_)) reduction_->run(evaluation);
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    return evaluation.stored.at(&statistic_).get(box);
  }

 private:
  std::shared_ptr<const Reduction> reduction_;
  const Statistic& statistic_;
};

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

}  // namespace

template <class T>
std::vector<T> Reduction::kept(const std::vector<T>& per_axis) const {
  std::vector<T> result;
  for (size_t axis = 0; axis < per_axis.size(); ++axis) {
    if (!reduced_[axis]) result.push_back(per_axis[axis]);
  }
  return result;
}

Reduction::Reduction(NodePtr input, std::vector<bool> reduced)
    : input_(std::move(input)), reduced_(std::move(reduced)) {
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
  const auto result = std::make_shared<StatisticNode>(shared_from_this(), statistics_.back());
  result->shape = kept(input_->shape);
  result->type = type;
  result->grain = Shape(result->shape.size(), 1);
  result->inputs = {input_};
  if (result_order_.empty()) return result;
  result->orders = {c_order(result->shape)};
  std::erase(result->orders, AxisOrder());
  return transposed_node(result, result_order_);
}

Shape Reduction::with_results(Shape cell, int64_t results) const {
  const Shape grown = grown_cell(kept(cell), kept(input_->shape), results);
  for (size_t axis = 0, next = 0; axis < cell.size(); ++axis) {
    if (!reduced_[axis]) cell[axis] = grown[next++];
  }
  return cell;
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
  return with_results(evaluation.cell_for(*input_, shape, grain),
                      element_count(kept(shape)) * std::ssize(statistics_) / kMostResultPieces);
}

void Reduction::run(Evaluation& evaluation) const {
  const Shape& shape = input_->shape;
  const Shape cell = choose_cell(evaluation);
  Shape column = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) column[axis] = reduced_[axis] ? shape[axis] : cell[axis];
  for (const Statistic& statistic : statistics_)
    evaluation.stored.try_emplace(&statistic, evaluation.queue(), kept(shape), kept(cell), statistic.type);
  // Column after column would open each of many files again, so as many as have room go through the files together.
  // That does not change the order within any of them.
  Shape group = column;
  if (input_->file_axis && reduced_[*input_->file_axis])
    group = with_results(column, static_cast<int64_t>(evaluation.room_bytes() / 2 / (Totals::kRows * sizeof(double))));
  const auto reduce = [&](const Box& part) { reduce_columns(evaluation, part, column, cell); };
  // A dry run must see all of a result that is large enough for its spilling to matter.
  constexpr int64_t kNegligibleShare = 64;
  if (element_count(kept(shape)) > element_count(shape) / kNegligibleShare)
    return for_each_cell(whole_box(shape), group, reduce);
  repeat_for_cells(evaluation.queue(), whole_box(shape), group, reduce);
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

void Reduction::reduce_columns(Evaluation& evaluation, const Box& group, const Shape& column, const Shape& cell) const {
  schedule::TaskQueue& queue = evaluation.queue();
  const int64_t values_each = volume_of(group) / volume_of(kept(group));
  const int64_t most_columns = std::max<int64_t>(1, evaluation.tile_elements() / 16);
  std::map<Box, std::deque<Gatherer>> gatherers;  // By the results of each column.
  for_each_cell(group, column, [&](const Box& one) {
    const int64_t results = volume_of(kept(one));
    const int64_t lanes = std::clamp<int64_t>(
        std::min<int64_t>(queue.device().gpu() ? 8192 : 512, most_columns) / results, 1, values_each);
    for_each_cell({{0, results}}, {most_columns},
                  [&](const Box& some) { gatherers[kept(one)].emplace_back(queue, some[0], lanes, statistics_); });
  });
  Shape layer = cell;
  for (size_t axis = 0; axis < cell.size(); ++axis) layer[axis] = reduced_[axis] ? cell[axis] : group[axis].end();
  repeat_for_cells(queue, group, layer, [&](const Box& part) {
    for_each_cell(part, cell, [&](const Box& box) {
      const Piece values = with_reduced_axes_first(evaluation.evaluate(*input_, box));
      for (const Gatherer& gatherer : gatherers.at(kept(box))) gatherer.add(values, volume_of(kept(box)));
    });
  });
  for (const Statistic& statistic : statistics_) {
    for (const auto& [results, all] : gatherers) {
      for (const Gatherer& gatherer : all)
        gatherer.finish(statistic, values_each, evaluation.stored.at(&statistic).at(results));
    }
  }
}

}  // namespace spillway::expression
