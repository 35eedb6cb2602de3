// Quantiles need all of a series at once. As many series as have room are read together, and turned so that each is
// one run of a tile. The results are exact, so those cuts may follow the budget.
#include "engine/core/lists.h"
#include "engine/expression/pass.h"
#include "engine/expression/ranking_kernels.h"
#include "engine/expression/series.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::expression {
namespace {

/// Interleaved groups are sorted within a tile where the axis is no longer than this, and otherwise as they are read.
constexpr int64_t kLongestSorted = int64_t{1} << 20;

Box with_axis_last(Box box, size_t axis, Range range) {
  box.erase(box.begin() + static_cast<int64_t>(axis));
  box.push_back(range);
  return box;
}

/// The same groups with their places one after another, and where each of the old runs then begins.
struct SortedGroups {
  SortedGroups(const Groups& given, int64_t length) {
    GroupList runs;
    Shape next;
    for (int64_t group = 0, end = 0; group < given.count(); end += given.size(group++)) {
      next.push_back(end);
      if (given.size(group) > 0) runs.add({{end, given.size(group)}, group});
    }
    groups = runs.groups(given.count());
    for (int64_t number = 0; number < given.runs_within({0, length}).count; ++number) {
      const auto [places, group] = given.run(number);
      moves.emplace_back(places, std::exchange(next[group], next[group] + places.count));
    }
  }

  Picks picks() const {
    auto in_order = moves;
    std::ranges::sort(in_order, {}, [](const auto& move) { return move.second; });
    Picks all;
    for (const auto& [places, to] : in_order) {
      for (int64_t place = places.first; place < places.end(); ++place) all.add(place);
    }
    return all;
  }

  GroupsPtr groups;
  std::vector<std::pair<Range, int64_t>> moves;
};

/// Its results have the groups along their last axis.
class Ranking final : public Pass, public GroupStatistics {
 public:
  Ranking(const NodePtr& input, size_t axis, GroupsPtr groups)
      : Pass(input, std::vector<bool>(input->shape.size())), axis_(axis), groups_(std::move(groups)) {
    reduced_[axis] = true;
    shape_ = shape_of(with_axis_last(whole_box(input_->shape), axis, {0, groups_->count()}));
    if (!groups_->interleave()) return;
    sorted_ = std::make_shared<SortedGroups>(*groups_, input_->shape[axis]);
    groups_ = sorted_->groups;
    if (input_->shape[axis] > kLongestSorted) input_ = pick_node(input_, axis, std::exchange(sorted_, {})->picks());
  }

  NodePtr node(const Statistic& statistic, ElementType type) override {
    const auto result = std::make_shared<QuantileNode>(std::static_pointer_cast<const Ranking>(shared_from_this()),
                                                       statistics_.emplace_back(statistic));
    result->shape = shape_;
    result->type = type;
    result->grain = Shape(shape_.size(), 1);
    result->grain.back() = groups_in_cell();
    result->inputs = {input_};
    return with_axis_moved(result, shape_.size() - 1, axis_);
  }

  /// Otherwise it goes through batches of its groups, or searches in several passes.
  bool is_one_pass(const Evaluation& evaluation) const override {
    const auto [groups, places] = batch_from(0, longest_series(evaluation));
    return groups.count == groups_->count() && places.count == input_->shape[axis_] && can_select(evaluation, places);
  }
  size_t bytes_of_column() const override { return input_->shape[axis_] * size_of(float_or_double(input_->type)); }
  int64_t result_elements() const override { return element_count(shape_); }
  Shape choose_cell(const Evaluation& evaluation) const override {
    const int64_t length = input_->shape[axis_];
    const int64_t share = ceil_div(element_count(input_->shape) / length, evaluation.shares());
    return cell_within(evaluation, *input_, reduced_, std::min(share, series_with_room(evaluation, length)));
  }
  std::unique_ptr<Visit> begin(Evaluation& evaluation, const Shape& /*cell*/) const override {
    make_results(evaluation);
    return std::make_unique<Selection>(*this, evaluation, Range{0, input_->shape[axis_]}, Range{0, groups_->count()});
  }

 private:
  /// Gathers whole series of some groups, and selects their quantiles.
  class Selection final : public Visit {
   public:
    Selection(const Ranking& ranking, Evaluation& evaluation, Range places, Range groups)
        : ranking_(ranking), evaluation_(evaluation), places_(places), groups_(groups) {}

    void take(const Box& box) override {
      const Piece values = evaluation_.input(*ranking_.input_, box).as(float_or_double(ranking_.input_->type));
      const Box turned = with_axis_last(box, ranking_.axis_, places_);
      std::vector<Piece>& series = strands_[turned];
      if (series.empty()) series = make_series(turned, values.type());
      for (Piece& one : series) ranking_.turn(values, one);
    }

    /// The latest come first, while they are in memory.
    void finish() override {
      for (; !strands_.empty(); strands_.erase(std::prev(strands_.end()))) {
        for (std::vector<Piece>& series = strands_.rbegin()->second; !series.empty(); series.pop_back())
          series.back().type() == ElementType::f32 ? select<float>(series.back()) : select<double>(series.back());
      }
    }

   private:
    std::vector<Piece> make_series(const Box& turned, ElementType type) const {
      constexpr int64_t kTilesInBand = 8;
      const int64_t elements = evaluation_.tile_elements();
      const int64_t in_tile = std::clamp(ranking_.series_with_room(evaluation_, places_.count) / kTilesInBand,
                                         elements / places_.count, Evaluation::most_elements(elements) / places_.count);
      const Shape columns = shape_of(Box(turned.begin(), turned.end() - 1));
      Shape tile = grown_cell(Shape(columns.size(), 1), columns, in_tile);
      tile.push_back(ranking_.input_->shape[ranking_.axis_]);
      std::vector<Piece> series;
      for_each_cell(turned, tile, [&](const Box& part) { series.emplace_back(evaluation_.queue(), part, type); });
      return series;
    }

    template <class Real>
    void select(const Piece& series) const {
      ranking_.select_in<Real>(evaluation_, ranking_.sorted_ ? ranking_.in_group_order<Real>(series) : series, groups_);
    }

    const Ranking& ranking_;
    Evaluation& evaluation_;
    Range places_;
    Range groups_;
    std::map<Box, std::vector<Piece>> strands_;
  };

  class QuantileNode final : public Node {
   public:
    QuantileNode(std::shared_ptr<const Ranking> ranking, const Statistic& statistic)
        : ranking_(std::move(ranking)), statistic_(statistic) {
      is_made_beforehand = true;
    }

    const Pass* pass() const override { return ranking_.get(); }
    void prepare(Evaluation& evaluation) const override {
      ranking_->is_one_pass(evaluation) ? ranking_->run(evaluation) : ranking_->run_in_batches(evaluation);
    }
    Piece evaluate(Evaluation& evaluation, const Box& box) const override {
      return evaluation.stored.at(&statistic_).get(box);
    }

   private:
    std::shared_ptr<const Ranking> ranking_;
    const Statistic& statistic_;
  };

  /// Results come series by series, and are often wanted group by group. Their tiles are cut to suit both.
  int64_t groups_in_cell() const { return std::clamp<int64_t>(groups_->count() / 32, 1, 256); }

  /// The places of as many groups from `first` on as fit in `longest`. The first is always among them.
  std::pair<Range, Range> batch_from(int64_t first, int64_t longest) const {
    if (sorted_) return {{0, groups_->count()}, {0, input_->shape[axis_]}};
    std::optional<Range> places;
    int64_t end = first;
    for (; end < groups_->count() && end - first < longest; ++end) {
      if (places && places->count > longest) break;
      if (groups_->size(end) == 0) continue;
      const Range wider = hull_of({places.value_or(groups_->extent(end))}, {groups_->extent(end)})[0];
      if (end > first && wider.count > longest) break;
      places = wider;
    }
    return {{first, end - first}, places.value_or(Range{0, 1})};
  }

  static int64_t longest_series(const Evaluation& evaluation) {
    return Evaluation::most_elements(evaluation.tile_elements()) / 4;
  }
  bool can_select(const Evaluation& evaluation, Range places) const {
    return sorted_ || places.count <= longest_series(evaluation);
  }
  int64_t series_with_room(const Evaluation& evaluation, int64_t length) const {
    return columns_with_room(evaluation, length * size_of(float_or_double(input_->type)));
  }

  void make_results(Evaluation& evaluation) const {
    const int64_t elements = longest_series(evaluation) / 8;
    Shape cell(shape_.size(), 1);
    cell.back() = groups_in_cell();
    cell = grown_cell(cell, shape_of(with_axis_last(whole_box(input_->shape), axis_, {0, cell.back()})), elements);
    cell = grown_cell(cell, shape_, elements);
    for (const Statistic& statistic : statistics_)
      evaluation.stored.try_emplace(&statistic, evaluation.queue(), shape_, cell, ElementType::f64);
  }

  void run_in_batches(Evaluation& evaluation) const {
    if (!evaluation.finished_passes.insert(this).second) return;
    make_results(evaluation);
    for (int64_t first = 0, batch = 0; first < groups_->count(); ++batch) {
      Range groups;
      Box all = whole_box(input_->shape);
      std::tie(groups, all[axis_]) = batch_from(first, longest_series(evaluation));
      evaluation.queue().on_rank(batch, [&] {
        if (can_select(evaluation, all[axis_])) return select(evaluation, all, groups);
        input_->type == ElementType::f32 ? search<float>(evaluation, all, groups)
                                         : search<double>(evaluation, all, groups);
      });
      first = groups.end();
    }
  }

  /// Copies what `from` has of the series of `to`.
  void turn(const Piece& from, Piece& to) const {
    const Box shared = overlap_of(with_axis_last(from.box(), axis_, from.box()[axis_]), to.box());
    if (volume_of(shared) <= 0) return;
    Box stored(shared.begin(), shared.end() - 1);
    stored.insert(stored.begin() + static_cast<int64_t>(axis_), shared.back());
    Placing source = from.placing(stored);
    const auto step = source.steps.begin() + static_cast<int64_t>(axis_);
    std::rotate(step, step + 1, source.steps.end());
    to.copy(shared, from, source);
  }

  void select(Evaluation& evaluation, const Box& all, Range groups) const {
    const int64_t fitting = series_with_room(evaluation, all[axis_].count);
    const Shape cell = cell_within(evaluation, *input_, reduced_, fitting);
    Shape band = with_columns(cell, input_->shape, reduced_, fitting);
    band[axis_] = input_->shape[axis_];
    Selection selection(*this, evaluation, all[axis_], groups);
    repeat_for_cells(evaluation.queue(), all, band, [&](const Box& some) {
      for_each_cell(some, cell, [&](const Box& box) {
        selection.take(box);
        evaluation.forget_inputs();
      });
      selection.finish();
    });
  }

  template <class Real>
  Piece in_group_order(const Piece& series) const {
    const int64_t length = series.box().back().count;
    const auto run = [sorted = sorted_, rows = series.elements() / length](
                         device::Device& device, device::View<const Real> in, device::View<Real> out) {
      MoveRuns<Real> kernel{in, out, {}};
      int64_t count = 0;
      for (const auto& move : sorted->moves) {
        kernel.runs[count++] = {static_cast<int32_t>(move.first.first), static_cast<int32_t>(move.second),
                                static_cast<int32_t>(move.first.count)};
        if (count == kGroupsAtOnce || &move == &sorted->moves.back())
          device::launch(device, {rows, std::exchange(count, 0)}, kernel);
      }
    };
    Piece result(series.queue(), series.box(), series.type());
    series.queue().compute({"quantile: sort groups", {.points = series.elements()}}, run, series.read<Real>(length),
                           result.write<Real>(length));
    return result;
  }

  template <class Real>
  void select_in(Evaluation& evaluation, const Piece& series, Range own) const {
    const Range places = series.box().back();
    Box box = series.box();
    box.back() = own;
    for (const Statistic& statistic : statistics_) {
      const auto run = [groups = groups_, own, statistic, first = places.first,
                        rows = series.elements() / places.count](device::Device& device, device::View<const Real> in,
                                                                 device::View<double> out) {
        for (int64_t done = 0; done < own.count; done += kGroupsAtOnce) {
          const int64_t count = std::min<int64_t>(kGroupsAtOnce, own.count - done);
          SelectQuantiles<Real> work{in, {out.data + done, out.stride}, statistic, {}};
          for (int64_t number = 0; number < count; ++number) {
            const Range span = groups->extent(own.first + done + number);
            if (span.count > 0)
              work.spans[number] = {static_cast<int32_t>(span.first - first), static_cast<int32_t>(span.end() - first)};
          }
          select_quantiles(device, {rows, count}, work);
        }
      };
      Piece found(evaluation.queue(), box, ElementType::f64);
      evaluation.queue().compute({"quantile", {.points = series.elements(), .subject = this}}, run,
                                 series.read<Real>(places.count), found.write<double>(own.count));
      evaluation.stored.at(&statistic).put(found, Copier::kernel);
    }
  }

  /// For one group that is too long for a tile. Each pass over it decides one digit.
  template <class Real>
  void search(Evaluation& evaluation, const Box& all, Range group) const {
    schedule::TaskQueue& queue = evaluation.queue();
    const int64_t histograms = std::max<int64_t>(1, evaluation.tile_elements() / (2 * Digit::kBins));
    const Shape cell = cell_within(evaluation, *input_, reduced_, histograms);
    Shape band = cell;
    band[axis_] = input_->shape[axis_];
    repeat_for_cells(queue, all, band, [&](const Box& some) {
      const int64_t count = volume_of(some) / some[axis_].count;
      const auto lanes =
          static_cast<int32_t>(std::clamp<int64_t>(histograms / count, 1, queue.device().gpu() ? 512 : 8));
      const auto zeros = [&](int64_t words) {
        schedule::Tile tile(queue, words * sizeof(uint64_t));
        tiles::submit_kernel<Fill<uint64_t>>(queue, {1, words}, uint64_t{0}, tile.overwrite<uint64_t>());
        return tile;
      };
      const auto searches =
          collect(statistics_, [&](const Statistic&) { return zeros(2 * count * sizeof(Search) / sizeof(uint64_t)); });
      for (int32_t left = 8 * sizeof(Real); left > 0; left -= Digit::kMostBits) {
        const int32_t bits = std::min(left, Digit::kMostBits);
        const Digit digit{left - bits, bits, left == 8 * sizeof(Real), lanes};
        const auto bins =
            collect(statistics_, [&](const Statistic&) { return zeros(2 * count * lanes * Digit::kBins); });
        repeat_for_cells(queue, some, cell, [&](const Box& box) {
          const Piece values = evaluation.evaluate(*input_, box, float_or_double(input_->type));
          const Box turned = with_axis_last(box, axis_, box[axis_]);
          Piece series = count == 1 ? values.moved_to(turned) : Piece(queue, turned, values.type());
          if (count > 1) turn(values, series);
          for (size_t index = 0; index < statistics_.size(); ++index) {
            tiles::submit_kernel<CountDigits<Real>>(
                queue, {2 * count * lanes, 1}, digit, series.read<Real>(box[axis_].count),
                searches[index].template read<Search>(1), bins[index].template update<uint64_t>(Digit::kBins));
          }
        });
        for (size_t index = 0; index < statistics_.size(); ++index) {
          tiles::submit_kernel<ChooseDigit>(
              queue, {2 * count, 1}, ChooseDigit::Settings{digit, statistics_[index].share},
              bins[index].template read<uint64_t>(Digit::kBins), searches[index].template update<Search>(1));
        }
      }
      for (size_t index = 0; index < statistics_.size(); ++index) {
        Piece found(queue, with_axis_last(some, axis_, group), ElementType::f64);
        const typename FinishSearches<Real>::Settings settings{statistics_[index],
                                                               static_cast<double>(all[axis_].count)};
        tiles::submit_kernel<FinishSearches<Real>>(queue, {1, count}, settings,
                                                   searches[index].template read<Search>(1), found.write<double>());
        evaluation.stored.at(&statistics_[index]).put(found, Copier::kernel);
      }
    });
  }

  size_t axis_;
  GroupsPtr groups_;
  Shape shape_;  // Of the results.
  std::shared_ptr<const SortedGroups> sorted_;
  std::deque<Statistic> statistics_;
};

}  // namespace

std::shared_ptr<GroupStatistics> ranked_groups(const NodePtr& input, size_t axis, GroupsPtr groups) {
  return std::make_shared<Ranking>(input, axis, std::move(groups));
}

}  // namespace spillway::expression
