// What powers with any exponent need, in the manner of inline_math.h.
#pragma once

#include "engine/core/inline_math.h"

namespace spillway::math {

/// e to the x, within 2 ulp. It gives 0 below -708, saturates above 709 and keeps NaN.
SPILLWAY_HD inline double exp_of_double(double x) {
  constexpr double kRounder = 0x1.8p52;
  const double above = x < -708 ? -708 : x;
  const double bounded = above > 709 ? 709 : above;
  const double shifted = bounded * 1.4426950408889634 + kRounder;
  const double power = shifted - kRounder;
  const double r = (bounded - power * 0x1.62e42feep-1) - power * 0x1.a39ef35793c76p-33;
  const double square = r * r;  // The even and the odd terms of the series are summed side by side.
  double even = 1.0 / 479001600;
  double odd = 1.0 / 6227020800;
  even = even * square + 1.0 / 3628800;
  odd = odd * square + 1.0 / 39916800;
  even = even * square + 1.0 / 40320;
  odd = odd * square + 1.0 / 362880;
  even = even * square + 1.0 / 720;
  odd = odd * square + 1.0 / 5040;
  even = even * square + 1.0 / 24;
  odd = odd * square + 1.0 / 120;
  const double series = ((even * square + 0.5) + r * (odd * square + 1.0 / 6)) * square + r + 1;
  const auto two_to_power = reinterpret_bits<double>((reinterpret_bits<uint64_t>(shifted) + 1023U) << 52);
  return x < -708 ? 0 : series * two_to_power;
}

/// The natural logarithm of a positive, normal number, within 3 ulp.
SPILLWAY_HD inline float log(float x) {
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  const uint32_t bits = reinterpret_bits<uint32_t>(x) - kRootOfHalf;
  const auto power = static_cast<float>(static_cast<int32_t>(bits) >> 23);
  const auto mantissa = reinterpret_bits<float>((bits & 0x7fffffU) + kRootOfHalf);
  const float z = (mantissa - 1) / (mantissa + 1);
  const float square = z * z;
  const float series = 2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7 + square * (2.0F / 9)));
  return power * 0.693147181F + (2 * z + z * square * series);
}

/// (1 + x)^power - 1 by its series, which does not cancel. For a constant power from 0 to 2, the error is below
/// 3e-9 for |x| < 0.1.
template <class Real>
SPILLWAY_HD Real power_rise(Real x, double power) {
  const double second = power * (power - 1) / 2;
  const double third = second * (power - 2) / 3;
  const double fourth = third * (power - 3) / 4;
  const double fifth = fourth * (power - 4) / 5;
  const double sixth = fifth * (power - 5) / 6;
  const Real square = x * x;
  const Real high = (Real(third) + x * Real(fourth)) + square * (Real(fifth) + x * Real(sixth));
  return x * ((Real(power) + x * Real(second)) + square * high);
}

}  // namespace spillway::math
