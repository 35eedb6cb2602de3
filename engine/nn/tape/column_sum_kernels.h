#pragma once

#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

using device::Port;

struct Pair {
  float first;
  float second;

  SPILLWAY_HD Pair operator+(Pair other) const { return {first + other.first, second + other.second}; }
};

/// Sums the terms of each strip of rows into a row of `firsts`, and of `seconds` if they are pairs. Strips give every
/// thread work however few the columns are, and keep sums in float short.
template <class Terms>
struct SumStrips : Terms {
  static constexpr device::Loop kLoop = device::Loop::strips;
  static constexpr int64_t kCost = 2;

  device::Floats firsts;
  device::Floats seconds;
  int64_t strip_rows;

  SPILLWAY_HD void store(int64_t strip, int64_t column, float sum) const { firsts.put(strip, column, sum); }
  SPILLWAY_HD void store(int64_t strip, int64_t column, Pair sums) const {
    firsts.put(strip, column, sums.first);
    seconds.put(strip, column, sums.second);
  }
};

struct PlainTerms : device::Summing<float> {
  static constexpr const char* kName = "sum columns";

  device::Ports<Port::in> ports;

  SPILLWAY_HD static State load(float value) { return value; }
};

struct PairTerms : device::Summing<Pair> {
  device::Ports<Port::in, Port::in> ports;

  SPILLWAY_HD static State load(float first, float second) { return {first, second}; }
};

/// Takes two rows of doubles to two of floats.
struct AddSums {
  device::View<const double> sums;
  device::Floats firsts;
  device::Floats seconds;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t column) const {
    firsts.put(0, column, static_cast<float>(sums(0, column)));
    seconds.put(0, column, static_cast<float>(sums(1, column)));
  }
};

}  // namespace spillway::nn
