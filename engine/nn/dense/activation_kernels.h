#pragma once

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

// `slope` is given the output where that is enough, since the next layer keeps the output alive anyway.

struct Relu {
  static constexpr const char* kName = "relu";
  static constexpr bool kSlopeFromOutput = true;
  static constexpr int64_t kCost = 1;
  SPILLWAY_HD static float value(float x) { return x < 0 ? 0 : x; }  // Written so that NaN passes.
  SPILLWAY_HD static float slope(float y) { return y > 0 ? 1 : 0; }
};

struct Gelu {
  static constexpr const char* kName = "gelu";
  static constexpr bool kSlopeFromOutput = false;
  static constexpr int64_t kCost = 8;
  SPILLWAY_HD static float value(float x) { return x * math::normal_cumulative(x); }
  SPILLWAY_HD static float slope(float x) { return math::normal_cumulative(x) + x * math::normal_density(x); }
};

/// GELU as GPT-2 approximates it. Its 1 + tanh(u) is written as twice a sigmoid of 2u.
struct GeluTanh {
  static constexpr const char* kName = "gelu";
  static constexpr bool kSlopeFromOutput = false;
  static constexpr int64_t kCost = 6;
  static constexpr float kLinear = 1.59576912F;  // 2 sqrt(2 / pi)
  static constexpr float kCubic = kLinear * 0.044715F;

  SPILLWAY_HD static float gate(float x) { return math::sigmoid(x * (kLinear + kCubic * x * x)); }
  SPILLWAY_HD static float value(float x) { return x * gate(x); }
  SPILLWAY_HD static float slope(float x) {
    const float open = gate(x);
    return open + x * open * (1 - open) * (kLinear + 3 * kCubic * x * x);
  }
};

struct Silu {
  static constexpr const char* kName = "silu";
  static constexpr bool kSlopeFromOutput = false;
  static constexpr int64_t kCost = 5;

  SPILLWAY_HD static float value(float x) { return x * math::sigmoid(x); }
  SPILLWAY_HD static float slope(float x) { return math::sigmoid(x) * (1 + x * (1 - math::sigmoid(x))); }
};

struct Tanh {
  static constexpr const char* kName = "tanh";
  static constexpr bool kSlopeFromOutput = true;
  static constexpr int64_t kCost = 6;
  SPILLWAY_HD static float value(float x) { return math::tanh(x); }
  SPILLWAY_HD static float slope(float y) { return 1 - y * y; }
};

struct Sigmoid {
  static constexpr const char* kName = "sigmoid";
  static constexpr bool kSlopeFromOutput = true;
  static constexpr int64_t kCost = 5;
  SPILLWAY_HD static float value(float x) { return math::sigmoid(x); }
  SPILLWAY_HD static float slope(float y) { return y * (1 - y); }
};

template <class Function>
struct Activate {
  static constexpr const char* kName = Function::kName;
  static constexpr int64_t kCost = Function::kCost;

  device::View<const float> x;
  device::View<float> y;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { y(row, column) = Function::value(x(row, column)); }
};

template <class Function>
struct AddActivationGradient {
  static constexpr const char* kName = "activation gradient";
  static constexpr int64_t kCost = Function::kSlopeFromOutput ? 1 : Function::kCost;

  device::View<const float> saved;
  device::View<const float> dy;
  device::View<float> dx;
  bool accumulate;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    device::add_or_set(dx(row, column), dy(row, column) * Function::slope(saved(row, column)), accumulate);
  }
};

struct Swiglu {
  static constexpr const char* kName = "swiglu";
  static constexpr int64_t kCost = Silu::kCost;

  device::View<const float> gate;
  device::View<const float> x;
  device::View<float> y;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    y(row, column) = Silu::value(gate(row, column)) * x(row, column);
  }
};

template <bool kOfGate>
struct AddSwigluGradient {
  static constexpr const char* kName = "swiglu: gradient";
  static constexpr int64_t kCost = Silu::kCost;

  device::View<const float> gate;
  device::View<const float> x;
  device::View<const float> dy;
  device::View<float> gradient;
  bool accumulate;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const float slope = kOfGate ? Silu::slope(gate(row, column)) * x(row, column) : Silu::value(gate(row, column));
    device::add_or_set(gradient(row, column), dy(row, column) * slope, accumulate);
  }
};

struct AddPair {
  static constexpr const char* kName = "add";

  device::View<const float> a;
  device::View<const float> b;
  device::View<float> sum;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { sum(row, column) = a(row, column) + b(row, column); }
};

/// Serves both directions: the mask is drawn again rather than kept.
struct Dropout {
  static constexpr const char* kName = "dropout";
  static constexpr int64_t kCost = 8;

  struct Settings {
    RandomStream random;
    tiles::GlobalIndex index;
    float rate;
    float gain;
    bool accumulate;
  };

  device::View<const float> in;
  device::View<float> out;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const float gain = settings.random.uniform(settings.index(row, column)) < settings.rate ? 0 : settings.gain;
    device::add_or_set(out(row, column), in(row, column) * gain, settings.accumulate);
  }
};

}  // namespace spillway::nn
