#pragma once

#include "engine/core/element_type.h"
#include "engine/device/launch.h"
#include "engine/expression/operators.h"

namespace spillway::expression {

/// One axis of a copy. Steps are in elements, and may be zero or negative.
struct WalkAxis {
  uint32_t length = 1;
  int64_t from_step = 0;
  int64_t to_step = 0;
};

/// Rows run over the three outer axes.
struct Walk {
  WalkAxis slowest;
  WalkAxis slow;
  WalkAxis fast;
  WalkAxis fastest;
};

template <class From, class To>
struct CopyStrided {
  static constexpr const char* kName = "copy";

  device::View<const From> in;
  device::View<To> out;
  Walk walk;

  /// A double wraps round into a narrow integer, as an integer does.
  SPILLWAY_HD static To convert(From value) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && sizeof(To) < sizeof(int64_t)) {
      return static_cast<To>(static_cast<int64_t>(value));
    } else {
      return static_cast<To>(value);
    }
  }

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const uint32_t plane = static_cast<uint32_t>(row) / walk.fast.length;
    const int64_t i = plane / walk.slow.length;
    const int64_t j = plane % walk.slow.length;
    const int64_t k = static_cast<uint32_t>(row) % walk.fast.length;
    const From* from = in.data + i * walk.slowest.from_step + j * walk.slow.from_step + k * walk.fast.from_step;
    To* to = out.data + i * walk.slowest.to_step + j * walk.slow.to_step + k * walk.fast.to_step;
    if (walk.fastest.from_step == 1 && walk.fastest.to_step == 1) {
      to[column] = convert(from[column]);  // The usual case, which must be spelled out to vectorise well.
    } else {
      to[column * walk.fastest.to_step] = convert(from[column * walk.fastest.from_step]);
    }
  }
};

template <class T>
struct Fill {
  static constexpr const char* kName = "constant";

  device::View<T> out;
  T value;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { out(row, column) = value; }
};

struct CountUp {
  static constexpr const char* kName = "indices";

  device::View<double> out;
  double first;

  // AVX2 converts only 32-bit integers in vectors.
  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = first + static_cast<int32_t>(column);
  }
};

template <class Whole>
struct MapWholes {
  static constexpr const char* kName = "element-wise";
  static constexpr int64_t kCost = 8;

  device::View<const Whole> a;
  device::View<const Whole> b;
  device::View<const Whole> c;
  device::View<Whole> out;
  Operator op;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    out(row, column) = apply_whole(op, a(row, column), b(row, column), c(row, column));
  }
};

}  // namespace spillway::expression
