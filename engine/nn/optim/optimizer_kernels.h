// PyTorch's update rules, with its order of operations.
#pragma once

#include <cmath>

#include "engine/device/launch.h"

namespace spillway::nn {

using device::Port;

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

struct SumSquares : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "gradient norm";

  device::Ports<Port::in> ports;
  device::View<float> sums;

  SPILLWAY_HD static State load(float value) { return value * value; }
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

  device::Ports<Port::update> ports;
  device::View<const float> factor;

  SPILLWAY_HD void operator()(float& gradient) const { gradient *= factor(0, 0); }
};

// A rule changes a weight, and the numbers that it keeps for that weight.

struct Sgd {
  static constexpr const char* kName = "sgd";
  using Ports = device::Ports<Port::in, Port::update>;

  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight) {
    weight -= settings.rate * gradient;
  }
};

struct SgdWithMomentum {
  static constexpr const char* kName = "sgd";
  using Ports = Sgd::Ports::And<Port::update>;

  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight, float& velocity) {
    weight -= settings.rate * settings.gather_speed(velocity, gradient);
  }
};

struct Adam {
  static constexpr const char* kName = "adam";
  using Ports = SgdWithMomentum::Ports::And<Port::update>;

  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight, float& mean,
                                float& square) {
    mean += settings.mean_gain * (gradient - mean);
    weight = weight * settings.shrink - settings.rate * mean / settings.track_scale(square, gradient);
  }
};

struct Rmsprop {
  static constexpr const char* kName = "rmsprop";
  using Ports = SgdWithMomentum::Ports;

  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight, float& square) {
    weight -= settings.rate * gradient / settings.track_scale(square, gradient);
  }
};

struct RmspropWithMomentum {
  static constexpr const char* kName = "rmsprop";
  using Ports = Adam::Ports;

  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight, float& square,
                                float& velocity) {
    weight -= settings.rate * settings.gather_speed(velocity, gradient / settings.track_scale(square, gradient));
  }
};

template <class Rule>
struct Update {
  static constexpr const char* kName = Rule::kName;
  static constexpr int64_t kCost = Rule::Ports::kCount;

  typename Rule::Ports ports;
  UpdateSettings settings;

  template <class... State>
  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t /*column*/, float gradient, float& weight,
                              State&... state) const {
    Rule::apply(settings, settings.decayed(gradient, weight), weight, state...);
  }
};

/// The same rule, which also writes the copy of the weights that products read in bf16. That follows the weights.
template <class Rule>
struct WithRoundedCopy {
  static constexpr const char* kName = Rule::kName;

  template <Port... kState>
  static device::Ports<Port::in, Port::update, Port::out, kState...> with_copy(
      device::Ports<Port::in, Port::update, kState...>);
  using Ports = decltype(with_copy(typename Rule::Ports()));

  template <class... State>
  SPILLWAY_HD static void apply(const UpdateSettings& settings, float gradient, float& weight, float& copy,
                                State&... state) {
    Rule::apply(settings, gradient, weight, state...);
    copy = weight;
  }
};

}  // namespace spillway::nn
