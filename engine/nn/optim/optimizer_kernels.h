// PyTorch's update rules, with its order of operations.
#pragma once

#include <cmath>

#include "engine/device/launch.h"

namespace spillway::nn {

/// The numbers of one step. Differences from 1 are taken in double, before rounding.
struct UpdateSettings {
  float rate;
  float weight_decay;  ///< Added to the gradient.
  float shrink;        ///< Applied to the weight, for decoupled decay.
  float momentum;
  float mean_gain;  ///< 1 - beta1
  float square_decay;
  float square_gain;
  float root_correction;  ///< Undoes the bias of the mean square's root.
  float eps;

  SPILLWAY_HD float decayed(float gradient, float weight) const { return gradient + weight_decay * weight; }

  /// Updates the running mean square, and returns what the step is divided by.
  SPILLWAY_HD float track_scale(float& square, float gradient) const {
    square = square_decay * square + square_gain * gradient * gradient;
    return sqrtf(square) * root_correction + eps;
  }

  SPILLWAY_HD float gather_speed(float& velocity, float push) const { return velocity = momentum * velocity + push; }
};

struct SumSquares {
  static constexpr device::Loop kLoop = device::Loop::rows;
  using State = float;

  device::View<const float> values;
  device::View<double> sums;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const { return values(row, column) * values(row, column); }
  SPILLWAY_HD void store(int64_t row, State sum) const { sums(row, 0) = sum; }
};

struct FindClipFactor {
  static constexpr const char* kName = "clip factor";

  device::View<const double> squares;
  device::View<float> factor;
  float limit;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const auto ratio = static_cast<float>(limit / (sqrt(squares(row, column)) + 1e-6));
    factor(row, column) = ratio > 1 ? 1 : ratio;
  }
};

struct ScaleGradient {
  static constexpr const char* kName = "clip";

  device::View<const float> factor;
  device::View<float> gradients;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { gradients(row, column) *= factor(0, 0); }
};

struct SgdUpdate {
  static constexpr const char* kName = "sgd";

  device::View<const float> gradients;
  device::View<float> weights;
  UpdateSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float& weight = weights(row, column);
    weight -= settings.rate * settings.decayed(gradients(row, column), weight);
  }
};

struct SgdMomentumUpdate {
  static constexpr const char* kName = "sgd";
  static constexpr int64_t kCost = 2;

  device::View<const float> gradients;
  device::View<float> weights;
  device::View<float> velocities;
  UpdateSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float& weight = weights(row, column);
    const float gradient = settings.decayed(gradients(row, column), weight);
    weight -= settings.rate * settings.gather_speed(velocities(row, column), gradient);
  }
};

struct AdamUpdate {
  static constexpr const char* kName = "adam";
  static constexpr int64_t kCost = 4;

  device::View<const float> gradients;
  device::View<float> weights;
  device::View<float> means;
  device::View<float> squares;
  UpdateSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float& weight = weights(row, column);
    const float gradient = settings.decayed(gradients(row, column), weight);
    const float mean = means(row, column) + settings.mean_gain * (gradient - means(row, column));
    means(row, column) = mean;
    weight = weight * settings.shrink - settings.rate * mean / settings.track_scale(squares(row, column), gradient);
  }
};

struct RmspropUpdate {
  static constexpr const char* kName = "rmsprop";
  static constexpr int64_t kCost = 4;

  device::View<const float> gradients;
  device::View<float> weights;
  device::View<float> squares;
  UpdateSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float& weight = weights(row, column);
    const float gradient = settings.decayed(gradients(row, column), weight);
    weight -= settings.rate * gradient / settings.track_scale(squares(row, column), gradient);
  }
};

struct RmspropMomentumUpdate {
  static constexpr const char* kName = "rmsprop";
  static constexpr int64_t kCost = 4;

  device::View<const float> gradients;
  device::View<float> weights;
  device::View<float> squares;
  device::View<float> velocities;
  UpdateSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    float& weight = weights(row, column);
    const float gradient = settings.decayed(gradients(row, column), weight);
    const float push = gradient / settings.track_scale(squares(row, column), gradient);
    weight -= settings.rate * settings.gather_speed(velocities(row, column), push);
  }
};

}  // namespace spillway::nn
