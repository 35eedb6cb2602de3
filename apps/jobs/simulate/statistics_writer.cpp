// Numbers for the whole domain. A slab has one piece, with each plane's share of each of them.
#include <cmath>

#include "apps/jobs/simulate/series_writer.h"

namespace spillway::jobs {
namespace {

using Statistic = models::ModelFacts::Statistic;

std::vector<Statistic> statistics_of(const models::ModelFacts& facts) {
  std::vector<Statistic> statistics = facts.statistics;
  for (size_t output = 0; facts.statistics.empty() && output + facts.extra_outputs < facts.outputs.size(); ++output) {
    const formats::Quantity& field = facts.outputs[output];
    statistics.push_back(
        {{field.name + "_min", field.units, "least " + field.long_name}, output, Statistic::Fold::least});
    statistics.push_back(
        {{field.name + "_max", field.units, "greatest " + field.long_name}, output, Statistic::Fold::greatest});
  }
  return statistics;
}

formats::FrameLayout layout_of_statistics(const models::ModelFacts& facts) {
  formats::FrameLayout layout{{}, {}, ElementType::f64, {}, {}, {}};
  for (const Statistic& statistic : statistics_of(facts)) layout.fields.push_back({statistic.quantity});
  return layout;
}

double neutral_of(Statistic::Fold fold) {
  return fold == Statistic::Fold::sum ? 0 : fold == Statistic::Fold::least ? INFINITY : -INFINITY;
}

double folded(Statistic::Fold fold, double a, double b) {
  return fold == Statistic::Fold::sum ? a + b : fold == Statistic::Fold::least ? std::min(a, b) : std::max(a, b);
}

/// Planes arrive in an order that depends on the budget, so a sum of them is kept in fixed point.
class Tally {
 public:
  explicit Tally(Statistic::Fold fold) : fold_(fold), extreme_(neutral_of(fold)) {}

  void add(double share) {
    constexpr double kLargest = 1e20;  // Only a run that is blowing up has more.
    if (fold_ == Statistic::Fold::sum && std::abs(share) < kLargest) {
      units_ += static_cast<__int128_t>(share / kUnit);
    } else {
      extreme_ = folded(fold_, extreme_, share);
    }
  }

  double value() const { return extreme_ + static_cast<double>(units_) * kUnit; }

 private:
  static constexpr double kUnit = 0x1p-40;

  Statistic::Fold fold_;
  double extreme_;
  __int128_t units_ = 0;
};

class StatisticsWriter final : public SeriesWriter {
 public:
  StatisticsWriter(Job& job, const models::Model& model)
      : SeriesWriter(job, model, Series::kStatistics, layout_of_statistics(model.facts())),
        statistics_(statistics_of(model.facts())) {}

 private:
  size_t piece_count() const override { return 1; }
  size_t piece_bytes(size_t /*piece*/, Range planes) const override {
    return planes.count * statistics_.size() * sizeof(double);
  }

  void sample(size_t /*piece*/, const grid::Window& state, Bytes values) const override {
    std::vector<double> line(state.grid.columns.cells);
    auto* next = reinterpret_cast<double*>(values.data());
    for (int64_t plane = state.planes.first; plane < state.planes.end(); ++plane) {
      for (const Statistic& statistic : statistics_) {
        const int64_t lowest_rows = upward() == grid::Axis::rows || plane == 0 ? 1 : 0;
        double share = neutral_of(statistic.fold);
        for (int64_t row = 0; row < (statistic.at_ground ? lowest_rows : state.grid.rows.cells); ++row) {
          model().sample(statistic.output, state, plane, row, line);
          for (const double value : line) share = folded(statistic.fold, share, value);
        }
        *next++ = share * statistic.scale;
      }
    }
  }

  void write(size_t /*piece*/, int64_t frame, Range planes, ConstBytes values) override {
    std::vector<Tally>& tallies = tallies_of(frame);
    const auto* next = reinterpret_cast<const double*>(values.data());
    for (int64_t plane = 0; plane < planes.count; ++plane) {
      for (Tally& tally : tallies) tally.add(*next++);
    }
  }

  void end_frame(int64_t frame) override {
    const std::vector<double> numbers = collect(tallies_of(frame), &Tally::value);
    for (size_t field = 0; field < numbers.size(); ++field)
      files().write(field, {{frame, 1}}, std::as_bytes(std::span(&numbers[field], 1)));
    open_frames_.erase(frame);
  }

  std::vector<Tally>& tallies_of(int64_t frame) {
    std::vector<Tally>& tallies = open_frames_[frame];
    if (tallies.empty())
      tallies = collect(statistics_, [](const Statistic& statistic) { return Tally(statistic.fold); });
    return tallies;
  }

  std::vector<Statistic> statistics_;
  std::map<int64_t, std::vector<Tally>> open_frames_;
};

}  // namespace

std::unique_ptr<SeriesWriter> make_statistics_writer(Job& job, const models::Model& model) {
  return std::make_unique<StatisticsWriter>(job, model);
}

}  // namespace spillway::jobs
