// What is said of an ensemble. Its members are the rows of a view, and each column is a grid point.
#pragma once

#include <cmath>

#include "engine/device/launch.h"

namespace spillway::assimilation {

/// Of the members at one point. The variance is divided by one less than their number.
struct Moments {
  template <class Member>
  SPILLWAY_HD static Moments of(int32_t members, const Member& member) {
    Moments found{0, 0};
    for (int32_t i = 0; i < members; ++i) found.mean += member(i);
    found.mean /= members;
    for (int32_t i = 0; i < members; ++i) found.variance += (member(i) - found.mean) * (member(i) - found.mean);
    found.variance /= members - 1;
    return found;
  }

  double mean;
  double variance;
};

struct MeanAndSpread {
  static constexpr const char* kName = "mean and spread";
  static constexpr int64_t kCost = 64;

  device::View<const double> members;
  device::View<double> mean;
  device::View<double> spread;
  int32_t count;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t point) const {
    const Moments found = Moments::of(count, [&](int32_t member) { return members(member, point); });
    mean(0, point) = found.mean;
    spread(0, point) = std::sqrt(found.variance);
  }
};

/// Sums or means over some points.
struct Skill {
  SPILLWAY_HD Skill operator+(const Skill& other) const {
    return {squared_error + other.squared_error, variance + other.variance, crps + other.crps};
  }

  double squared_error;  ///< Of the mean.
  double variance;
  double crps;  ///< The continuous ranked probability score of the members' own distribution.
};

/// Takes the means along lines of the grid, which are the rows of its extent.
struct ScoreLines : device::Summing<Skill> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "score members";
  static constexpr int64_t kCost = 256;

  device::View<const double> members;
  device::View<const double> truth;  ///< A row for each line.
  device::View<Skill> lines;
  int32_t count;

  SPILLWAY_HD Skill load(int64_t line, int64_t column) const {
    const auto error = [&](int32_t member) {
      return members(member, line * truth.stride + column) - truth(line, column);
    };
    double misses = 0;
    double gaps = 0;
    for (int32_t i = 0; i < count; ++i) {
      misses += std::fabs(error(i));
      for (int32_t j = 0; j < i; ++j) gaps += std::fabs(error(i) - error(j));
    }
    const Moments errors = Moments::of(count, error);
    return {errors.mean * errors.mean, errors.variance, (misses - gaps / count) / count};
  }
  SPILLWAY_HD void store(int64_t line, Skill sum) const {
    const auto length = static_cast<double>(truth.stride);
    lines(0, line) = {sum.squared_error / length, sum.variance / length, sum.crps / length};
  }
};

}  // namespace spillway::assimilation
