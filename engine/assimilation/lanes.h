// Code for one grid point serves several at once on the CPU. Its `Real` is then a vector of doubles with a lane for
// each point, and on a GPU a plain double. No lane affects a bit of another.
#pragma once

#include <cstdint>

#include "engine/core/portable.h"

namespace spillway::assimilation {

template <class Real>
inline constexpr int kLanesOf = sizeof(Real) / sizeof(uint64_t);

template <class Real>
SPILLWAY_HD double in_lane(const Real& real, [[maybe_unused]] int lane) {
  if constexpr (kLanesOf<Real> == 1) {
    return real;
  } else {
    return real[lane];
  }
}

template <class Real>
SPILLWAY_HD void set_lane(Real& real, [[maybe_unused]] int lane, double value) {
  if constexpr (kLanesOf<Real> == 1) {
    real = value;
  } else {
    real[lane] = value;
  }
}

template <class Real, class Function>
SPILLWAY_HD void set_lanes(Real& real, const Function& of_lane) {
  Real made{};
  for (int lane = 0; lane < kLanesOf<Real>; ++lane) set_lane(made, lane, of_lane(lane));
  real = made;
}

/// A row of numbers in a kernel's workspace. On a GPU those of other threads lie between them.
template <class Real>
struct Series {
  SPILLWAY_HD Real& operator[](int32_t index) const {
    return first[kLanesOf<Real> > 1 ? index : int64_t{index} * stride];
  }
  SPILLWAY_HD Series from(int32_t index) const { return {&(*this)[index], stride}; }

  /// Adds the inner product of their first numbers to `sum`. Zeros at their ends change no bit of it.
  SPILLWAY_HD void add_product(Series other, int32_t length, Real& sum) const {
    Real odd{};  // Two sums hide the latency of an addition.
    for (int32_t i = 1; i < length; i += 2) {
      sum += (*this)[i - 1] * other[i - 1];
      odd += (*this)[i] * other[i];
    }
    if (length % 2 == 1) sum += (*this)[length - 1] * other[length - 1];
    sum += odd;
  }

  Real* first;
  int32_t stride;
};

}  // namespace spillway::assimilation
