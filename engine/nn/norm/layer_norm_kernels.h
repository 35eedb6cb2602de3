// A row may span several tiles, so these kernels carry its sums from one to the next.

#pragma once

#include <cmath>

#include "engine/nn/tape/column_sum_kernels.h"

namespace spillway::nn {

struct RowScale {
  float mean;
  float squares;  ///< The mean square about the mean.
  float inverse_spread;

  SPILLWAY_HD float standardized(float x) const { return (x - mean) * inverse_spread; }
};

struct RowSettings {
  float share;  ///< Of one column in a mean.
  float eps;
  bool centred;     ///< Layer norm subtracts the mean, and RMS norm does not.
  bool accumulate;  ///< An earlier tile, or operation, has added its part.
};

template <bool kSquares>
struct MeasureRows {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "layer norm: moments";
  using State = float;

  device::View<const float> x;
  device::View<RowScale> scales;
  RowSettings settings;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    if constexpr (!kSquares) return x(row, column);
    const float deviation = x(row, column) - (settings.centred ? scales(row, 0).mean : 0);
    return deviation * deviation;
  }
  SPILLWAY_HD void store(int64_t row, State sum) const {
    RowScale& scale = scales(row, 0);
    device::add_or_set(kSquares ? scale.squares : scale.mean, sum * settings.share, settings.accumulate);
    if (kSquares) scale.inverse_spread = 1 / sqrtf(scale.squares + settings.eps);
    if (!settings.centred) scale.mean = 0;
  }
};

struct NormalizeRows {
  static constexpr const char* kName = "layer norm";
  static constexpr int64_t kCost = 2;

  device::View<const float> x;
  device::View<const RowScale> scales;
  device::View<const float> gains;
  device::View<const float> shifts;
  device::View<float> y;
  bool shifted;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const float shift = shifts(0, column);
    y(row, column) = scales(row, 0).standardized(x(row, column)) * gains(0, column) + (shifted ? shift : 0);
  }
};

/// The terms of the shift's gradient and of the gain's.
struct LayerNormTerms {
  static constexpr const char* kName = "layer norm: weight gradient";

  device::View<const float> x;
  device::View<const RowScale> scales;
  device::View<const float> dy;
  device::NoSettings settings;

  SPILLWAY_HD Pair operator()(int64_t row, int64_t column) const {
    return {dy(row, column), dy(row, column) * scales(row, 0).standardized(x(row, column))};
  }
};

/// The parts of a row's gradient that a change of its mean and of its spread take away.
struct MeasureRowGradients {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "layer norm: gradient sums";
  using State = Pair;

  device::View<const float> x;
  device::View<const RowScale> scales;
  device::View<const float> gains;
  device::View<const float> dy;
  device::View<Pair> means;
  RowSettings settings;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    const float gradient = dy(row, column) * gains(0, column);
    return {gradient, gradient * scales(row, 0).standardized(x(row, column))};
  }
  SPILLWAY_HD void store(int64_t row, State sums) const {
    device::add_or_set(means(row, 0),
                       {settings.centred ? sums.first * settings.share : 0, sums.second * settings.share},
                       settings.accumulate);
  }
};

struct AddLayerNormGradient {
  static constexpr const char* kName = "layer norm: input gradient";
  static constexpr int64_t kCost = 3;

  device::View<const float> x;
  device::View<const RowScale> scales;
  device::View<const float> gains;
  device::View<const float> dy;
  device::View<const Pair> means;
  device::View<float> dx;
  bool accumulate;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const RowScale& scale = scales(row, 0);
    const float common = means(row, 0).first + means(row, 0).second * scale.standardized(x(row, column));
    device::add_or_set(dx(row, column), scale.inverse_spread * (dy(row, column) * gains(0, column) - common),
                       accumulate);
  }
};

}  // namespace spillway::nn
