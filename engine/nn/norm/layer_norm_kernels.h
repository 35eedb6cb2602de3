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
struct MeasureRows : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "layer norm: moments";

  device::Ports<Port::in> ports;
  device::View<RowScale> scales;
  RowSettings settings;

  SPILLWAY_HD State load(int64_t row, int64_t /*column*/, float x) const {
    if constexpr (!kSquares) return x;
    const float deviation = x - (settings.centred ? scales(row, 0).mean : 0);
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

  device::Ports<Port::in, Port::in, Port::in, Port::out> ports;
  device::View<const RowScale> scales;
  bool shifted;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/, float x, float gain, float shift, float& y) const {
    y = scales(row, 0).standardized(x) * gain + (shifted ? shift : 0);
  }
};

/// The terms of the shift's gradient and of the gain's.
struct LayerNormTerms : device::Summing<Pair> {
  static constexpr const char* kName = "layer norm: weight gradient";

  device::Ports<Port::in, Port::in> ports;
  device::View<const RowScale> scales;

  SPILLWAY_HD State load(int64_t row, int64_t /*column*/, float x, float dy) const {
    return {dy, dy * scales(row, 0).standardized(x)};
  }
};

/// The parts of a row's gradient that a change of its mean and of its spread take away.
struct MeasureRowGradients : device::Summing<Pair> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "layer norm: gradient sums";

  device::Ports<Port::in, Port::in, Port::in> ports;
  device::View<const RowScale> scales;
  device::View<Pair> means;
  RowSettings settings;

  SPILLWAY_HD State load(int64_t row, int64_t /*column*/, float x, float gain, float dy) const {
    const float gradient = dy * gain;
    return {gradient, gradient * scales(row, 0).standardized(x)};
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

  device::Ports<Port::in, Port::in, Port::in, Port::sum> ports;
  device::View<const RowScale> scales;
  device::View<const Pair> means;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/, float x, float gain, float dy, float& dx) const {
    const RowScale& scale = scales(row, 0);
    const float common = means(row, 0).first + means(row, 0).second * scale.standardized(x);
    dx += scale.inverse_spread * (dy * gain - common);
  }
};

}  // namespace spillway::nn
