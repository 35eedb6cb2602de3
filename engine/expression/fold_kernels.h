// A group's values are folded one after another, so the result does not depend on how they are cut into tiles. A fold
// is a few doubles, of which a tile of states has a row for each.
#pragma once

#include "engine/expression/reduction_kernels.h"

namespace spillway::expression {

/// For counts, sums and means.
struct Sums {
  double count;
  double sum;

  SPILLWAY_HD static Sums none() { return {0, 0}; }
  SPILLWAY_HD static Sums of(double value, double /*place*/) {
    return {value == value ? 1.0 : 0.0, value == value ? value : 0.0};
  }
  SPILLWAY_HD Sums then(Sums later) const { return {count + later.count, sum + later.sum}; }
  SPILLWAY_HD double result(const Statistic& wanted, double size) const {
    return wanted.of({count, sum, 0, 0, 0}, size);
  }
};

/// Its squares are about the mean.
struct Moments {
  Sums sums;
  double squares;

  SPILLWAY_HD static Moments none() { return {Sums::none(), 0}; }
  SPILLWAY_HD static Moments of(double value, double place) {
    return {Sums::of(value, place), fabs(value) == INFINITY ? NAN : 0};
  }
  SPILLWAY_HD Totals totals() const { return {sums.count, sums.sum, squares, 0, 0}; }
  SPILLWAY_HD Moments then(Moments later) const {
    return {sums.then(later.sums), FinishStatistic::combine(totals(), later.totals()).squares};
  }
  SPILLWAY_HD double result(const Statistic& wanted, double size) const { return wanted.of(totals(), size); }
};

struct Extremes {
  double count;
  double least;
  double greatest;

  SPILLWAY_HD static Extremes none() { return {0, INFINITY, -INFINITY}; }
  SPILLWAY_HD static Extremes of(double value, double /*place*/) { return {value == value ? 1.0 : 0.0, value, value}; }
  SPILLWAY_HD Totals totals() const { return {count, 0, 0, least, greatest}; }
  SPILLWAY_HD Extremes then(Extremes later) const {
    const Totals both = totals() + later.totals();
    return {both.count, both.least, both.greatest};
  }
  SPILLWAY_HD double result(const Statistic& wanted, double size) const { return wanted.of(totals(), size); }
};

/// Where the extremes and NaN first come, or -1.
struct Places {
  Extremes extremes;
  double of_least;
  double of_greatest;
  double of_gap;

  SPILLWAY_HD static Places none() { return {Extremes::none(), -1, -1, -1}; }
  SPILLWAY_HD static Places of(double value, double place) {
    const double if_present = value == value ? place : -1;
    return {Extremes::of(value, place), if_present, if_present, value == value ? -1 : place};
  }
  SPILLWAY_HD Places then(Places later) const {
    return {extremes.then(later.extremes),
            ((of_least < 0) | (later.extremes.least < extremes.least)) ? later.of_least : of_least,
            ((of_greatest < 0) | (later.extremes.greatest > extremes.greatest)) ? later.of_greatest : of_greatest,
            of_gap < 0 ? later.of_gap : of_gap};
  }
  SPILLWAY_HD double result(const Statistic& wanted, double /*size*/) const {
    if (!wanted.skips_nan && of_gap >= 0) return of_gap;
    return wanted.kind == Statistic::Kind::place_of_least ? of_least : of_greatest;
  }
};

template <class Fold>
inline constexpr int kFieldsOf = sizeof(Fold) / sizeof(double);

template <class Fold>
SPILLWAY_HD Fold load_fold(const double* first, int64_t stride) {
  Fold fold;
  device::unrolled<kFieldsOf<Fold>>(
      [&](int field) { memcpy(reinterpret_cast<double*>(&fold) + field, first + field * stride, sizeof(double)); });
  return fold;
}

/// How many groups a launch is told of.
inline constexpr int kGroupsAtOnce = 64;

/// Each of its rows adds some rows of values to the state of one group.
template <class Fold, class Real>
struct AddRuns {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr int64_t kCost = 8;
  using State = Fold;

  struct Run {
    device::Span rows;
    int32_t group;
    int32_t continues;  ///< 1 if the group has a state already, and otherwise 0.
  };

  device::View<const Real> values;
  device::View<double> states;
  double first_place;
  device::Values<Run, kGroupsAtOnce> runs;

  SPILLWAY_HD static State identity() { return Fold::none(); }
  SPILLWAY_HD static State combine(State a, State b) { return a.then(b); }
  /// The old state stands in the row before the run.
  SPILLWAY_HD device::Patch patch(int64_t row) const {
    const Run& run = runs[row];
    return {{run.rows.begin - run.continues, run.rows.end}, {0, 1}, run.group * kFieldsOf<Fold>, 0, run.rows.begin, 0};
  }
  SPILLWAY_HD State load(const device::Patch& run, int32_t row, int32_t /*x*/, int64_t column) const {
    if (row < run.y) return load_fold<Fold>(&states(run.first_row, column), states.stride);
    return Fold::of(values(row, column), first_place + row);
  }
  SPILLWAY_HD void store(int64_t row, int64_t column, State state) const {
    device::unrolled<kFieldsOf<Fold>>([&](int field) {
      memcpy(&states(runs[row].group * kFieldsOf<Fold> + field, column), reinterpret_cast<double*>(&state) + field,
             sizeof(double));
    });
  }
};

template <class Fold>
struct FinishGroups {
  static constexpr int64_t kCost = 8;

  device::View<const double> states;
  device::View<double> out;
  Statistic statistic;
  device::Values<double, kGroupsAtOnce> sizes;

  /// A group without places has no state.
  SPILLWAY_HD void operator()(int64_t group, int64_t column) const {
    const Fold fold = load_fold<Fold>(&states(group * kFieldsOf<Fold>, column), states.stride);
    out(group, column) = sizes[group] > 0 ? fold.result(statistic, sizes[group]) : NAN;
  }
};

/// Sums down the columns, and keeps each partial sum. Integers wrap round.
template <class Stored, class Sum>
struct AddUp {
  static constexpr const char* kName = "cumulative sum";
  static constexpr int64_t kCost = 16;

  struct Settings {
    int64_t rows;
    bool continues;
    bool skips_nan;
  };

  device::View<const Stored> values;
  device::View<Sum> sums;
  device::View<Stored> out;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    Sum sum = settings.continues ? sums(0, column) : 0;
    for (int64_t row = 0; row < settings.rows; ++row) {
      const Stored value = values(row, column);
      sum += settings.skips_nan && std::isnan(static_cast<double>(value)) ? 0 : value;
      out(row, column) = static_cast<Stored>(sum);
    }
    sums(0, column) = sum;
  }
};

}  // namespace spillway::expression
