// 1 / sqrt(x) is 2 / pi times the integral of 1 / (t^2 + x) over all positive t. After the substitution t = sc(u) of
// Hale, Higham and Trefethen (2008), the error of the midpoint rule falls as exp(-2 pi^2 terms / log(16 limit)).
#include "engine/assimilation/inverse_root.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace spillway::assimilation {
namespace {

using Wide = long double;

/// Jacobi's sc for the modulus that is complementary to `k`. Each of Landen's steps squares k, and at 0 it is sinh.
Wide jacobi_sc(Wide u, Wide k, int steps = 6) {
  if (steps == 0) return std::sinh(u);
  const Wide smaller = std::pow(k / (1 + std::sqrt(1 - k * k)), 2);
  const Wide inner = jacobi_sc(u / (1 + smaller), smaller, steps - 1);
  return (1 + smaller) * inner / (1 - smaller * inner * inner);
}

Wide arithmetic_geometric_mean(Wide a, Wide b) {
  constexpr int kAmpleSteps = 12;
  for (int step = 0; step < kAmpleSteps; ++step) b = std::sqrt(b * std::exchange(a, (a + b) / 2));
  return a;
}

}  // namespace

InverseRootRule InverseRootRule::numbered(int number) {
  constexpr Wide kPi = std::numbers::pi_v<Wide>;
  constexpr Wide kLogOfAccuracy = 38;
  const int terms = terms_of(number);
  const Wide limit = std::exp(2 * kPi * kPi * terms / kLogOfAccuracy) / 16;
  const Wide k = 1 / std::sqrt(limit);
  const Wide step = kPi / (2 * arithmetic_geometric_mean(1, k)) / terms;
  InverseRootRule rule{static_cast<double>(limit), {}, {}};
  for (int term = 0; term < terms; ++term) {
    const Wide shift = std::pow(jacobi_sc((term + 0.5L) * step, k), 2);
    rule.shifts[term] = static_cast<double>(shift);
    rule.weights[term] = static_cast<double>(2 / kPi * step * std::sqrt((1 + shift) * (1 + shift / limit)));
  }
  return rule;
}

}  // namespace spillway::assimilation
