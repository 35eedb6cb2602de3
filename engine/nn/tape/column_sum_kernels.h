#pragma once

#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

struct Pair {
  float first;
  float second;

  SPILLWAY_HD Pair operator+(Pair other) const { return {first + other.first, second + other.second}; }
};

inline constexpr int32_t kStripRows = 64;

/// Sums `terms(row, column)` over each strip of rows, into two rows of `sums`. Strips give every thread work
/// however few the columns are, and keep sums in float short.
template <class Terms>
struct SumStrips {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr int64_t kCost = 2 * int64_t{kStripRows};
  using State = Pair;

  Terms terms;
  device::View<double> sums;
  int32_t rows;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD device::Patch patch(int64_t strip) const {
    const int32_t begin = static_cast<int32_t>(strip) * kStripRows;
    return {{begin, begin + kStripRows < rows ? begin + kStripRows : rows}, {0, 1}, 0, 1, 0, 0};
  }
  SPILLWAY_HD State load(const device::Patch& /*strip*/, int32_t row, int32_t /*x*/, int64_t column) const {
    return terms(row, column);
  }
  SPILLWAY_HD void store(int64_t strip, int64_t column, State pair) const {
    sums(2 * strip, column) = pair.first;
    sums(2 * strip + 1, column) = pair.second;
  }
};

struct PlainTerms {
  static constexpr const char* kName = "sum columns";

  device::View<const float> values;
  device::NoSettings settings;

  SPILLWAY_HD Pair operator()(int64_t row, int64_t column) const { return {values(row, column), 0}; }
};

struct AddSums {
  static constexpr const char* kName = "add sums";

  device::View<const double> sums;
  device::View<float> gradient;
  bool accumulate;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    device::add_or_set(gradient(row, column), static_cast<float>(sums(row, column)), accumulate);
  }
};

}  // namespace spillway::nn
