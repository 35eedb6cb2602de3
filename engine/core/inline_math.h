// Functions without calls or branches, so that CPU loops vectorise and every lane gives the same bits.
#pragma once

#include <cstdint>

#include "engine/core/portable.h"

namespace spillway::math {

SPILLWAY_HD inline float abs(float x) { return reinterpret_bits<float>(reinterpret_bits<uint32_t>(x) & 0x7fffffffU); }

/// e to the x, within 2 ulp. It gives 0 below -87, saturates above 88 and keeps NaN.
SPILLWAY_HD inline float exp(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float above = x < -87.0F ? -87.0F : x;
  const float bounded = above > 88.0F ? 88.0F : above;
  const float shifted = bounded * 1.44269504F + kRounder;
  const float power = shifted - kRounder;
  const float r = (bounded - power * 0.693359375F) + power * 2.12194440e-4F;  // ln 2 in two parts.
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r * r + r + 1;
  const auto two_to_power = reinterpret_bits<float>((reinterpret_bits<uint32_t>(shifted) + 127U) << 23);
  return x < -87.0F ? 0 : series * two_to_power;
}

SPILLWAY_HD inline float sigmoid(float x) { return 1 / (1 + exp(-x)); }

SPILLWAY_HD inline float tanh(float x) {
  const float square = x * x;  // Near zero the exponential form would cancel.
  const float series = -1.0F / 3 + square * (2.0F / 15 + square * (-17.0F / 315 + square * (62.0F / 2835)));
  const float far = 1 - 2 / (exp(2 * abs(x)) + 1);
  const float signed_far = x < 0 ? -far : far;
  return square < 0.0625F ? x + x * square * series : signed_far;
}

/// Written so that NaN passes.
SPILLWAY_HD inline float relu(float x) { return x < 0 ? 0 : x; }

/// GELU as GPT-2 approximates it. Its 1 + tanh(u) is written as twice a sigmoid of 2u.
struct GeluTanh {
  static constexpr float kLinear = 1.59576912F;  // 2 sqrt(2 / pi)
  static constexpr float kCubic = kLinear * 0.044715F;

  SPILLWAY_HD static float gate(float x) { return sigmoid(x * (kLinear + kCubic * x * x)); }
  SPILLWAY_HD static float value(float x) { return x * gate(x); }
  SPILLWAY_HD static float slope(float x) {
    const float open = gate(x);
    return open + x * open * (1 - open) * (kLinear + 3 * kCubic * x * x);
  }
};

SPILLWAY_HD inline float normal_density(float x) { return 0.398942280F * exp(-0.5F * x * x); }

/// The normal distribution function, within 3e-7 (Abramowitz and Stegun, 26.2.17).
SPILLWAY_HD inline float normal_cumulative(float x) {
  const float t = 1 / (1 + 0.2316419F * abs(x));
  const float series = 0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F)));
  const float tail = normal_density(x) * t * series;
  return x < 0 ? tail : 1 - tail;
}

}  // namespace spillway::math
