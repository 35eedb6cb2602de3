#pragma once

#include <cmath>

#include "engine/core/element_type.h"
#include "engine/device/launch.h"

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

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const uint32_t plane = static_cast<uint32_t>(row) / walk.fast.length;
    const int64_t i = plane / walk.slow.length;
    const int64_t j = plane % walk.slow.length;
    const int64_t k = static_cast<uint32_t>(row) % walk.fast.length;
    const From* from = in.data + i * walk.slowest.from_step + j * walk.slow.from_step + k * walk.fast.from_step;
    To* to = out.data + i * walk.slowest.to_step + j * walk.slow.to_step + k * walk.fast.to_step;
    if (walk.fastest.from_step == 1 && walk.fastest.to_step == 1) {
      to[column] = static_cast<To>(from[column]);  // The usual case, which must be spelled out to vectorise well.
    } else {
      to[column * walk.fastest.to_step] = static_cast<To>(from[column * walk.fastest.from_step]);
    }
  }
};

// clang-format off
enum class Operator : uint8_t {
  add, subtract, multiply, divide,
  constant, negate, abs, sqrt, exp, expm1, log, log2, log10, log1p, sin, cos, tan, arcsin, arccos, arctan,
  sinh, cosh, tanh, floor, ceil, round, sign, power, remainder, floor_divide, arctan2, hypot, minimum, maximum, where,
  // These give truth values.
  isnan, isinf, isfinite, logical_not, less, less_equal, equal, not_equal, logical_and, logical_or, logical_xor,
};

/// With NumPy's meaning. Operands that an operator lacks are ignored.
SPILLWAY_HD inline double apply(Operator op, double a, double b, double c) {
  const auto modulo = [](double x, double y) {
    const double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  };
  switch (op) {
    case Operator::add: return a + b;
    case Operator::subtract: return a - b;
    case Operator::multiply: return a * b;
    case Operator::divide: return a / b;
    case Operator::constant: return a;
    case Operator::negate: return -a;
    case Operator::abs: return fabs(a);
    case Operator::sqrt: return sqrt(a);
    case Operator::exp: return exp(a);
    case Operator::expm1: return expm1(a);
    case Operator::log: return log(a);
    case Operator::log2: return log2(a);
    case Operator::log10: return log10(a);
    case Operator::log1p: return log1p(a);
    case Operator::sin: return sin(a);
    case Operator::cos: return cos(a);
    case Operator::tan: return tan(a);
    case Operator::arcsin: return asin(a);
    case Operator::arccos: return acos(a);
    case Operator::arctan: return atan(a);
    case Operator::sinh: return sinh(a);
    case Operator::cosh: return cosh(a);
    case Operator::tanh: return ::tanh(a);
    case Operator::floor: return floor(a);
    case Operator::ceil: return ceil(a);
    case Operator::round: return rint(a);
    case Operator::sign: return fabs(a) > 0 ? copysign(1.0, a) : a;
    case Operator::power: return pow(a, b);
    case Operator::remainder: return modulo(a, b);
    case Operator::floor_divide: return b == 0 ? a / b : rint((a - modulo(a, b)) / b);
    case Operator::arctan2: return atan2(a, b);
    case Operator::hypot: return hypot(a, b);
    case Operator::minimum: return a < b || a != a ? a : b;
    case Operator::maximum: return a > b || a != a ? a : b;
    case Operator::where: return a != 0 ? b : c;
    case Operator::isnan: return a != a;
    case Operator::isinf: return fabs(a) == INFINITY;
    case Operator::isfinite: return fabs(a) < INFINITY;
    case Operator::logical_not: return a == 0;
    case Operator::less: return a < b;
    case Operator::less_equal: return a <= b;
    case Operator::equal: return a == b;
    case Operator::not_equal: return a != b;
    case Operator::logical_and: return a != 0 && b != 0;
    case Operator::logical_or: return a != 0 || b != 0;
    case Operator::logical_xor: break;
  }
  return (a != 0) != (b != 0);
}
// clang-format on

struct FillDouble {
  static constexpr const char* kName = "constant";

  device::View<double> out;
  double value;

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

/// Operands and results are floats or doubles, so that no pass is spent on converting them.
struct MapSettings {
  Operator op;
  bool reads_float[3];  // NOLINT(modernize-avoid-c-arrays)
  bool writes_float;
};

/// The four basic operators are compiled in as `kOperator`, so that their loops vectorise. `constant` stands for
/// all the others, which are looked up at each point.
template <Operator kOperator>
struct MapPoints {
  static constexpr const char* kName = "element-wise";
  static constexpr int64_t kCost = kOperator == Operator::constant ? 8 : 1;

  device::View<const std::byte> a;
  device::View<const std::byte> b;
  device::View<const std::byte> c;
  device::View<std::byte> out;
  MapSettings settings;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    const auto load = [column](const std::byte* values, bool is_float) -> double {
      return is_float ? reinterpret_cast<const float*>(values)[column]
                      : reinterpret_cast<const double*>(values)[column];
    };
    const double result =
        apply(kOperator == Operator::constant ? settings.op : kOperator, load(a.data, settings.reads_float[0]),
              load(b.data, settings.reads_float[1]), load(c.data, settings.reads_float[2]));
    if (settings.writes_float) {
      reinterpret_cast<float*>(out.data)[column] = static_cast<float>(result);
    } else {
      reinterpret_cast<double*>(out.data)[column] = result;
    }
  }
};

/// The CPU's library has no product in double.
struct MultiplyDoubles {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr const char* kName = "matmul";
  static constexpr int64_t kCost = 256;
  using State = double;

  struct Settings {
    int32_t depth;
    bool accumulate;
  };

  device::View<const double> a;
  device::View<const double> b;
  device::View<double> c;
  Settings settings;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State x, State y) { return x + y; }
  SPILLWAY_HD device::Patch patch(int64_t row) const { return {{0, settings.depth}, {0, 1}, row, 1, 0, 0}; }
  SPILLWAY_HD State load(const device::Patch& of, int32_t k, int32_t /*x*/, int64_t column) const {
    return a(of.first_row, k) * b(k, column);
  }
  SPILLWAY_HD void store(int64_t row, int64_t column, State sum) const {
    device::add_or_set(c(row, column), sum, settings.accumulate);
  }
};

}  // namespace spillway::expression
