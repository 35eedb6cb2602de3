// Each column of a tile of totals follows one series of values. Its sums are taken about the first finite one, so
// that a large mean cancels nothing. NaN is left out, and shows in the count.

#pragma once

#include <cmath>

#include "engine/core/element_type.h"
#include "engine/device/launch.h"
#include "engine/expression/operators.h"

namespace spillway::expression {

struct Totals {
  double count;
  double sum;
  double squares;
  double least;
  double greatest;

  /// The origins lie above the five rows of these.
  static constexpr int64_t kRows = 6;

  SPILLWAY_HD static Totals none() { return {0, 0, 0, INFINITY, -INFINITY}; }

  SPILLWAY_HD static Totals of(device::View<const double> tile, int64_t column) {
    return {tile(1, column), tile(2, column), tile(3, column), tile(4, column), tile(5, column)};
  }

  SPILLWAY_HD void put(device::View<double> tile, int64_t column) const {
    tile(1, column) = count;
    tile(2, column) = sum;
    tile(3, column) = squares;
    tile(4, column) = least;
    tile(5, column) = greatest;
  }

  SPILLWAY_HD Totals operator+(const Totals& other) const {
    return {count + other.count, sum + other.sum, squares + other.squares, other.least < least ? other.least : least,
            other.greatest > greatest ? other.greatest : greatest};
  }
};

struct ClearTotals {
  static constexpr const char* kName = "reduce: clear";

  device::View<double> totals;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    totals(0, column) = 0;
    Totals::none().put(totals, column);
  }
};

template <class Real>
struct ChooseOrigins {
  device::View<const Real> values;
  device::View<double> totals;
  int64_t rows;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    for (int64_t row = 0; totals(1, column) == 0 && row < rows; ++row) {
      if (!(fabs(static_cast<double>(values(row, column))) < INFINITY)) continue;
      totals(0, column) = values(row, column);
      return;
    }
  }
};

template <class Real>
struct AddToTotals {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr int64_t kCost = 4;
  using State = Totals;

  device::View<const Real> values;
  device::View<double> totals;

  SPILLWAY_HD static State identity() { return Totals::none(); }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    const double value = values(row, column);
    const double from_origin = value - totals(0, column);
    const double deviation = value == value ? from_origin : 0;
    return {value == value ? 1.0 : 0.0, deviation, deviation * deviation, value, value};
  }
  SPILLWAY_HD void store(int64_t column, State part) const {
    (Totals::of({totals.data, totals.stride}, column) + part).put(totals, column);
  }
};

struct Statistic {
  // clang-format off
  enum class Kind : uint8_t {
    sum, mean, variance, spread, least, greatest, count,
    place_of_least, place_of_greatest, quantile,  // Only for groups.
  };
  // clang-format on

  /// Whether a series of `size` values, of which `count` are not NaN, has a result.
  SPILLWAY_HD bool has_enough(double count, double size) const {
    return (skips_nan | (count == size)) & (count >= least_count);
  }

  /// The sum is of the values, and the squares are about their mean.
  SPILLWAY_HD double of(const Totals& all, double size) const {
    const double degrees = all.count - lost_degrees;
    const auto variance = [&] { return degrees > 0 ? (all.squares < 0 ? 0 : all.squares) / degrees : NAN; };
    double value = kind == Kind::count ? all.count : all.sum;
    if (kind == Kind::mean) value = all.sum / all.count;
    if (kind == Kind::variance) value = variance();
    if (kind == Kind::spread) value = sqrt(variance());
    if (kind == Kind::least) value = all.count > 0 ? all.least : NAN;
    if (kind == Kind::greatest) value = all.count > 0 ? all.greatest : NAN;
    return has_enough(all.count, size) ? value : NAN;
  }

  Kind kind;
  bool skips_nan = false;
  double lost_degrees = 0;              ///< NumPy's ddof.
  ElementType type = ElementType::f64;  ///< Of its totals.
  double least_count = 0;               ///< xarray's min_periods.
  double share = 0.5;                   ///< Of the values, that lie below a quantile.
};

/// Runs over lanes and results: each result has been gathered in several columns of the totals.
struct FinishStatistic {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "reduce: finish";

  /// Its sum is of the values, and its squares are about their mean.
  using State = Totals;

  struct Settings {
    Statistic statistic;
    int64_t results;
    double values_each;
  };

  device::View<const double> totals;
  device::View<double> out;
  Settings settings;

  SPILLWAY_HD static State identity() { return Totals::none(); }
  /// Chan, Golub and LeVeque's rule.
  SPILLWAY_HD static State combine(State a, State b) {
    State both = a + b;
    const double gap = b.sum / b.count - a.sum / a.count;
    if (a.count > 0 && b.count > 0) both.squares += gap * gap * a.count * b.count / both.count;
    return both;
  }
  SPILLWAY_HD State load(int64_t lane, int64_t result) const {
    const int64_t column = lane * settings.results + result;
    State part = Totals::of(totals, column);
    if (part.count > 0) part.squares -= part.sum * part.sum / part.count;
    part.sum += totals(0, column) * part.count;
    return part;
  }
  SPILLWAY_HD void store(int64_t result, State all) const {
    out(0, result) = settings.statistic.of(all, settings.values_each);
  }
};

/// The exact sum, least or greatest of each column of 64-bit integers.
template <class Whole>
struct FoldWholes {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "reduce: finish";
  using State = Whole;

  struct Settings {
    Operator op;  ///< add, minimum or maximum.
    Whole neutral;
    bool accumulate;
  };

  device::View<const Whole> values;
  device::View<Whole> totals;
  Settings settings;

  SPILLWAY_HD State identity() const { return settings.neutral; }
  SPILLWAY_HD State combine(State a, State b) const { return apply_whole<Whole>(settings.op, a, b, 0); }
  SPILLWAY_HD State load(int64_t row, int64_t column) const { return values(row, column); }
  SPILLWAY_HD void store(int64_t column, State part) const {
    totals(0, column) = settings.accumulate ? combine(totals(0, column), part) : part;
  }
};

}  // namespace spillway::expression
