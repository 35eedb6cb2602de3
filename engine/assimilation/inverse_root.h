// The inverse square root as a short sum of fractions, so that a matrix's needs only linear systems to be solved.
#pragma once

#include "engine/device/values.h"

namespace spillway::assimilation {

/// From 1 up to `limit`, 1 / sqrt(x) is the sum of `weights[i] / (x + shifts[i])` to the last digits of a double. Terms
/// beyond the rule's own have no weight.
struct InverseRootRule {
  static constexpr int kCount = 18;
  static constexpr int kTermsAtOnce = 4;
  static constexpr int kMostTerms = (kCount + 1) * kTermsAtOnce;

  SPILLWAY_HD static constexpr int terms_of(int number) { return (number + 2) * kTermsAtOnce; }
  /// The limits rise with the number, to beyond what a double can tell from 1.
  static InverseRootRule numbered(int number);

  double limit;
  device::Values<double, kMostTerms> shifts;
  device::Values<double, kMostTerms> weights;
};

}  // namespace spillway::assimilation
