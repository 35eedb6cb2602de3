#pragma once

#include <cmath>

#include "engine/core/element_type.h"
#include "engine/core/random.h"
#include "engine/device/launch.h"

namespace spillway::tiles {

using device::Port;

/// Numbers the points of a tile as the whole matrix does, so that random draws do not depend on the tiling.
struct GlobalIndex {
  int64_t first;
  int64_t stride;

  SPILLWAY_HD int64_t operator()(int64_t row, int64_t column) const { return first + row * stride + column; }
};

/// (x - offset) / divisor
struct Rescaling {
  float offset = 0;
  float divisor = 1;
};

struct Fill {
  static constexpr const char* kName = "fill";

  device::Ports<Port::out> ports;
  float value;

  SPILLWAY_HD void operator()(float& out) const { out = value; }
};

struct FillUniform {
  static constexpr const char* kName = "fill at random";
  static constexpr int64_t kCost = 8;

  struct Settings {
    RandomStream random;
    GlobalIndex index;
    float bound;
  };

  device::View<float> out;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = (2 * settings.random.uniform(settings.index(row, column)) - 1) * settings.bound;
  }
};

/// By Box and Muller's transform.
struct FillNormal {
  static constexpr const char* kName = "fill at random";
  static constexpr int64_t kCost = 40;

  struct Settings {
    RandomStream random;
    GlobalIndex index;
    float spread;
  };

  device::View<float> out;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const int64_t index = 2 * settings.index(row, column);
    const float radius = sqrtf(-2 * logf(1 - settings.random.uniform(index)));
    out(row, column) = settings.spread * radius * cosf(6.28318531F * settings.random.uniform(index + 1));
  }
};

template <class Stored>
struct Convert {
  static constexpr const char* kName = "convert";

  device::View<const Stored> in;
  device::View<float> out;
  Rescaling rescaling;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = (static_cast<float>(in(row, column)) - rescaling.offset) / rescaling.divisor;
  }
};

struct UnpackHalves {
  static constexpr const char* kName = "unpack weights";

  device::Ports<Port::out> ports;
  device::View<const Half> in;

  SPILLWAY_HD void operator()(int64_t row, int64_t column, float& out) const {
    out = static_cast<float>(in(row, column));
  }
};

struct Scale {
  static constexpr const char* kName = "scale";

  device::Ports<Port::update> ports;
  float factor;

  SPILLWAY_HD void operator()(float& value) const { value *= factor; }
};

struct RescaleColumns {
  static constexpr const char* kName = "rescale";

  device::Ports<Port::in, Port::in, Port::update> ports;

  SPILLWAY_HD void operator()(float offset, float divisor, float& value) const { value = (value - offset) / divisor; }
};

/// It rounds where the copy is in bf16. Adding to zero would lose a zero's sign, and may flush subnormal numbers.
struct Copy {
  static constexpr const char* kName = "copy";

  device::Ports<Port::in, Port::out> ports;

  SPILLWAY_HD void operator()(float original, float& copy) const { copy = original; }
};

struct AddTo {
  static constexpr const char* kName = "add";

  device::Ports<Port::in, Port::sum> ports;

  SPILLWAY_HD void operator()(float addend, float& sum) const { sum += addend; }
};

template <class T>
struct SumColumns : device::Summing<double> {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "sum columns";

  device::View<const T> in;
  device::View<double> sums;
  bool accumulate;

  SPILLWAY_HD State load(int64_t row, int64_t column) const { return in(row, column); }
  SPILLWAY_HD void store(int64_t column, State sum) const { device::add_or_set(sums(0, column), sum, accumulate); }
};

}  // namespace spillway::tiles
