// Each column has a mean, an inverse spread, a gain and a shift: the four rows of a tile of coefficients.

#pragma once

#include <cmath>

#include "engine/nn/tape/column_sum_kernels.h"

namespace spillway::nn {

/// A ReLU or ReLU6 that is applied along with the normalisation. The default changes nothing.
struct Clamp {
  float least = -INFINITY;
  float most = INFINITY;

  SPILLWAY_HD float operator()(float x) const { return x < least ? least : (x > most ? most : x); }
  SPILLWAY_HD float pass(float x, float gradient) const { return ((x <= least) | (x >= most)) ? 0 : gradient; }
};

inline constexpr int64_t kCoefficients = 4;

/// The ports of an input and of its column's coefficients.
using NormPorts = device::Ports<Port::in, Port::in, Port::in, Port::in, Port::in>;

struct Normalized {
  SPILLWAY_HD Normalized(float x, float mean, float inverse_spread, float gain, float shift)
      : standard((x - mean) * inverse_spread), scaled(standard * gain + shift) {}

  float standard;
  float scaled;
};

/// Taken about one of the values, so that a large mean cancels nothing.
struct MomentTerms : device::Summing<Pair> {
  static constexpr const char* kName = "batch norm: moments";

  device::Ports<Port::in, Port::in> ports;

  SPILLWAY_HD static State load(float x, float origin) { return {x - origin, (x - origin) * (x - origin)}; }
};

/// Ranks have origins of their own, so they move their sums to zero before they add them. Doubles leave enough digits.
struct MoveOriginToZero {
  static constexpr const char* kName = "batch norm: common origin";

  device::View<double> sums;
  device::View<float> origins;
  double count;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    const double origin = origins(0, column);
    sums(1, column) += origin * (2 * sums(0, column) + count * origin);
    sums(0, column) += count * origin;
    origins(0, column) = 0;
  }
};

/// Replaces the origins by the batch's means and puts its variances below them.
struct FinishMoments {
  static constexpr const char* kName = "batch norm: statistics";

  struct Settings {
    double count;
    float momentum;
  };

  device::View<const double> sums;
  device::View<float> moments;
  device::View<float> running_means;
  device::View<float> running_variances;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    const double offset = sums(0, column) / settings.count;
    const double excess = sums(1, column) / settings.count - offset * offset;
    const double variance = excess < 0 ? 0 : excess;
    moments(0, column) = static_cast<float>(moments(0, column) + offset);
    moments(1, column) = static_cast<float>(variance);
    const auto unbiased = static_cast<float>(variance * settings.count / (settings.count - 1));
    running_means(0, column) += settings.momentum * (moments(0, column) - running_means(0, column));
    running_variances(0, column) += settings.momentum * (unbiased - running_variances(0, column));
  }
};

struct CountBatch {
  static constexpr const char* kName = "batch norm: count";

  device::View<float> batches;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { batches(row, column) += 1; }
};

struct GatherCoefficients {
  static constexpr const char* kName = "batch norm: coefficients";

  device::View<const float> means;
  device::View<const float> variances;
  device::View<const float> gains;
  device::View<const float> shifts;
  device::View<float> coefficients;
  float eps;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    coefficients(0, column) = means(0, column);
    coefficients(1, column) = 1 / sqrtf(variances(0, column) + eps);
    coefficients(2, column) = gains(0, column);
    coefficients(3, column) = shifts(0, column);
  }
};

struct NormalizeColumns {
  static constexpr const char* kName = "batch norm";
  static constexpr int64_t kCost = 2;

  NormPorts::And<Port::out> ports;
  Clamp clamp;

  SPILLWAY_HD void operator()(float x, float mean, float inverse_spread, float gain, float shift, float& y) const {
    y = clamp(Normalized(x, mean, inverse_spread, gain, shift).scaled);
  }
};

/// The terms of the shift's gradient and of the gain's.
struct BatchNormTerms : device::Summing<Pair> {
  static constexpr const char* kName = "batch norm: weight gradient";

  NormPorts::And<Port::in> ports;
  Clamp clamp;

  SPILLWAY_HD State load(float x, float mean, float inverse_spread, float gain, float shift, float dy) const {
    const Normalized value(x, mean, inverse_spread, gain, shift);
    const float gradient = clamp.pass(value.scaled, dy);
    return {gradient, gradient * value.standard};
  }
};

struct AddBatchNormGradient {
  static constexpr const char* kName = "batch norm: input gradient";
  static constexpr int64_t kCost = 4;

  struct Settings {
    Clamp clamp;
    float share;  ///< Of one row in the statistics; zero where they are not the batch's.
  };

  NormPorts::And<Port::in>::And<Port::in>::And<Port::in>::And<Port::sum> ports;
  Settings settings;

  SPILLWAY_HD void operator()(float x, float mean, float inverse_spread, float gain, float shift, float dy,
                              float first_sum, float second_sum, float& dx) const {
    const Normalized value(x, mean, inverse_spread, gain, shift);
    const float common = first_sum + value.standard * second_sum;
    dx += inverse_spread * gain * (settings.clamp.pass(value.scaled, dy) - common * settings.share);
  }
};

}  // namespace spillway::nn
