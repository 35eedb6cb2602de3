// Each column has a mean, an inverse spread, a gain and a shift: the four rows of a tile of `Coefficients`.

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

struct Coefficients {
  static constexpr int64_t kRows = 4;

  device::View<const float> rows;

  SPILLWAY_HD float standardized(float x, int64_t column) const { return (x - rows(0, column)) * rows(1, column); }
  SPILLWAY_HD float scaled(float standard, int64_t column) const {
    return standard * rows(2, column) + rows(3, column);
  }
  SPILLWAY_HD float slope(int64_t column) const { return rows(1, column) * rows(2, column); }
};

/// Taken about one of the values, so that a large mean cancels nothing.
struct MomentTerms {
  static constexpr const char* kName = "batch norm: moments";

  device::View<const float> x;
  device::View<const float> origins;
  device::NoSettings settings;

  SPILLWAY_HD Pair operator()(int64_t row, int64_t column) const {
    const float deviation = x(row, column) - origins(0, column);
    return {deviation, deviation * deviation};
  }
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
  device::NoSettings settings;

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

  device::View<const float> x;
  device::View<const float> coefficients;
  device::View<float> y;
  Clamp clamp;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const Coefficients of{coefficients};
    y(row, column) = clamp(of.scaled(of.standardized(x(row, column), column), column));
  }
};

/// The terms of the shift's gradient and of the gain's.
struct BatchNormTerms {
  static constexpr const char* kName = "batch norm: weight gradient";

  device::View<const float> x;
  device::View<const float> coefficients;
  device::View<const float> dy;
  Clamp clamp;

  SPILLWAY_HD Pair operator()(int64_t row, int64_t column) const {
    const Coefficients of{coefficients};
    const float standard = of.standardized(x(row, column), column);
    const float gradient = clamp.pass(of.scaled(standard, column), dy(row, column));
    return {gradient, gradient * standard};
  }
};

struct AddBatchNormGradient {
  static constexpr const char* kName = "batch norm: input gradient";
  static constexpr int64_t kCost = 4;

  struct Settings {
    Clamp clamp;
    float share;  ///< Of one row in the statistics; zero where they are not the batch's.
    bool accumulate;
  };

  device::View<const float> x;
  device::View<const float> coefficients;
  device::View<const float> dy;
  device::View<const double> sums;
  device::View<float> dx;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const Coefficients of{coefficients};
    const float standard = of.standardized(x(row, column), column);
    const float gradient = settings.clamp.pass(of.scaled(standard, column), dy(row, column));
    const float common = static_cast<float>(sums(0, column)) + standard * static_cast<float>(sums(1, column));
    device::add_or_set(dx(row, column), of.slope(column) * (gradient - common * settings.share), settings.accumulate);
  }
};

}  // namespace spillway::nn
