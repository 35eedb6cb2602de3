#pragma once

#include <cmath>

#include "engine/core/element_type.h"
#include "engine/core/random.h"
#include "engine/device/launch.h"

namespace spillway::tiles {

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

  device::View<float> out;
  float value;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { out(row, column) = value; }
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

template <class Stored, class Number>
struct Unpack {
  static constexpr const char* kName = "unpack weights";

  device::View<const Stored> in;
  device::View<Number> out;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = static_cast<Number>(in(row, column));
  }
};

struct PackBrainFloats {
  static constexpr const char* kName = "round to bf16";

  device::View<const float> in;
  device::View<BrainFloat> out;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = BrainFloat::nearest(in(row, column));
  }
};

struct Scale {
  static constexpr const char* kName = "scale";

  device::View<float> values;
  float factor;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { values(row, column) *= factor; }
};

struct RescaleColumns {
  static constexpr const char* kName = "rescale";

  device::View<const float> offsets;
  device::View<const float> divisors;
  device::View<float> values;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    values(row, column) = (values(row, column) - offsets(row, column)) / divisors(row, column);
  }
};

struct AddTo {
  static constexpr const char* kName = "add";

  device::View<const float> addend;
  device::View<float> sum;
  bool accumulate;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    device::add_or_set(sum(row, column), addend(row, column), accumulate);
  }
};

template <class T>
struct SumColumns {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "sum columns";
  using State = T;

  device::View<const T> in;
  device::View<T> sums;
  bool accumulate;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const { return in(row, column); }
  SPILLWAY_HD void store(int64_t column, State sum) const { device::add_or_set(sums(0, column), sum, accumulate); }
};

}  // namespace spillway::tiles
