#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "engine/core/portable.h"

namespace spillway::expression {

// clang-format off
enum class Operator : uint8_t {
  add, subtract, multiply, divide,
  to_float, negate, abs, sqrt, exp, expm1, log, log2, log10, log1p, sin, cos, tan, arcsin, arccos, arctan,
  sinh, cosh, tanh, floor, ceil, round, sign, power, remainder, floor_divide, arctan2, hypot, minimum, maximum, where,
  bitwise_and, bitwise_or, bitwise_xor, left_shift, right_shift,
  // These give truth values.
  isnan, isinf, isfinite, logical_not, less, less_equal, equal, not_equal, logical_and, logical_or, logical_xor,
};

inline constexpr size_t kOperatorCount = static_cast<size_t>(Operator::logical_xor) + 1;

constexpr bool gives_truth(Operator op) { return op >= Operator::isnan; }
constexpr bool is_bitwise(Operator op) { return op >= Operator::bitwise_and && op <= Operator::right_shift; }

/// The quotient is rounded down, and the remainder has the divisor's sign. Dividing by zero gives zero.
template <class Whole>
SPILLWAY_HD Whole divide_whole(Whole a, Whole b, bool gives_remainder) {
  if (b == 0) return 0;
  if constexpr (std::is_signed_v<Whole>) {
    if (b == -1) return gives_remainder ? 0 : 0 - static_cast<uint64_t>(a);  // The least integer would overflow.
    if (a % b != 0 && (a < 0) != (b < 0)) return gives_remainder ? a % b + b : a / b - 1;
  }
  return gives_remainder ? a % b : a / b;
}

/// NumPy's meaning for 64-bit integers, which wrap round. It has the operators whose result is whole.
template <class Whole>
SPILLWAY_HD Whole apply_whole(Operator op, Whole a, Whole b, Whole c) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const auto is_negative = [](uint64_t bits) { return std::is_signed_v<Whole> && bits >> 63 != 0; };
  switch (op) {
    case Operator::add: return x + y;
    case Operator::subtract: return x - y;
    case Operator::multiply: return x * y;
    case Operator::negate: return 0 - x;
    case Operator::abs: return is_negative(x) ? 0 - x : x;
    case Operator::sign: return is_negative(x) ? ~uint64_t{0} : uint64_t{x != 0};
    case Operator::remainder:
    case Operator::floor_divide: return divide_whole(a, b, op == Operator::remainder);
    case Operator::minimum: return a < b ? a : b;
    case Operator::maximum: return a > b ? a : b;
    case Operator::where: return a != 0 ? b : c;
    case Operator::bitwise_and: return a & b;
    case Operator::bitwise_or: return a | b;
    case Operator::bitwise_xor: return a ^ b;
    case Operator::left_shift: return y < 64 ? x << y : 0;
    case Operator::right_shift: return y < 64 ? a >> y : (is_negative(x) ? ~uint64_t{0} : 0);
    case Operator::less: return a < b;
    case Operator::less_equal: return a <= b;
    case Operator::equal: return a == b;
    case Operator::not_equal: return a != b;
    default: return a;
  }
}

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
    case Operator::to_float: return static_cast<float>(a);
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
    case Operator::bitwise_and: case Operator::bitwise_or: case Operator::bitwise_xor:
    case Operator::left_shift: case Operator::right_shift:
      return a != a || b != b ? NAN : static_cast<double>(apply_whole<int64_t>(op, a, b, 0));
    case Operator::isnan: return a != a;
    case Operator::isinf: return fabs(a) == INFINITY;
    case Operator::isfinite: return fabs(a) < INFINITY;
    case Operator::logical_not: return a == 0;
    case Operator::less: return a < b;
    case Operator::less_equal: return a <= b;
    case Operator::equal: return a == b;
    case Operator::not_equal: return a != b;
    case Operator::logical_and: return (a != 0) & (b != 0);  // A short circuit would not vectorise.
    case Operator::logical_or: return (a != 0) | (b != 0);
    case Operator::logical_xor: break;
  }
  return (a != 0) != (b != 0);
}
// clang-format on

}  // namespace spillway::expression
