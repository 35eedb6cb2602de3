#pragma once

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

using device::Port;

// `slope` is given the output where that is enough, since the next layer keeps the output alive anyway.

struct Relu {
  static constexpr const char* kName = "relu";
  static constexpr bool kSlopeFromOutput = true;
  static constexpr int64_t kCost = 1;
  SPILLWAY_HD static float value(float x) { return math::relu(x); }
  SPILLWAY_HD static float slope(float y) { return y > 0 ? 1 : 0; }
};

struct Gelu {
  static constexpr const char* kName = "gelu";
  static constexpr bool kSlopeFromOutput = false;
  static constexpr int64_t kCost = 8;
  SPILLWAY_HD static float value(float x) { return x * math::normal_cumulative(x); }
  SPILLWAY_HD static float slope(float x) { return math::normal_cumulative(x) + x * math::normal_density(x); }
};

struct GeluTanh : math::GeluTanh {
  static constexpr const char* kName = "gelu";
  static constexpr bool kSlopeFromOutput = false;
  static constexpr int64_t kCost = 6;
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

  device::Ports<Port::in, Port::out> ports;

  SPILLWAY_HD void operator()(float x, float& y) const { y = Function::value(x); }
};

template <class Function>
struct AddActivationGradient {
  static constexpr const char* kName = "activation gradient";
  static constexpr int64_t kCost = Function::kSlopeFromOutput ? 1 : Function::kCost;

  device::Ports<Port::in, Port::in, Port::sum> ports;

  SPILLWAY_HD void operator()(float saved, float dy, float& dx) const { dx += dy * Function::slope(saved); }
};

struct Swiglu {
  static constexpr const char* kName = "swiglu";
  static constexpr int64_t kCost = Silu::kCost;

  device::Ports<Port::in, Port::in, Port::out> ports;

  SPILLWAY_HD void operator()(float gate, float x, float& y) const { y = Silu::value(gate) * x; }
};

struct AddSwigluGradients {
  static constexpr const char* kName = "swiglu: gradient";
  static constexpr int64_t kCost = Silu::kCost;

  device::Ports<Port::in, Port::in, Port::in, Port::sum, Port::sum> ports;

  SPILLWAY_HD void operator()(float gate, float x, float dy, float& of_gate, float& of_x) const {
    of_gate += dy * (Silu::slope(gate) * x);
    of_x += dy * Silu::value(gate);
  }
};

struct AddPair {
  static constexpr const char* kName = "add";

  device::Ports<Port::in, Port::in, Port::out> ports;

  SPILLWAY_HD void operator()(float a, float b, float& sum) const { sum = a + b; }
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
  };

  device::Ports<Port::in, Port::sum> ports;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column, float in, float& out) const {
    out += in * (settings.random.uniform(settings.index(row, column)) < settings.rate ? 0 : settings.gain);
  }
};

}  // namespace spillway::nn
