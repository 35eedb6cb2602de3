// The kernels that take members to the observations. A block has a row for each observation.
#pragma once

#include "engine/assimilation/ensemble_kernels.h"
#include "engine/assimilation/local_transform.h"

namespace spillway::assimilation {

/// Adds what a box of the members gives to the observations in it. A column is a member.
template <class Real>
struct Interpolate {
  static constexpr const char* kName = "interpolate to observations";
  static constexpr int64_t kCost = 8;

  /// For each observation its row of the block, and then the place and the weight of each grid point round it.
  device::View<const double> taps;
  device::View<const Real> members;
  device::View<double> block;
  int32_t tap_count;

  SPILLWAY_HD void operator()(int64_t row, int64_t member) const {
    double& sum = block(static_cast<int64_t>(taps(row, 0)), member);
    for (int32_t tap = 0; tap < tap_count; ++tap) {
      const double weight = taps(row, 2 + 2 * tap);
      if (weight > 0) sum += weight * members(member, static_cast<int64_t>(taps(row, 1 + 2 * tap)));
    }
  }
};

struct Measurement {
  double value;
  double sd;
};

/// How an ensemble compares with an observation.
struct Finding {
  enum class Verdict : uint8_t { used, over_gap, gross_error };

  /// A gross error departs by more than `limit` times what its own error and the spread make likely.
  SPILLWAY_HD Verdict verdict(double sd, double limit) const {
    if (!std::isfinite(departure + spread)) return Verdict::over_gap;
    return std::fabs(departure) > limit * std::sqrt(sd * sd + spread * spread) ? Verdict::gross_error : Verdict::used;
  }

  double mean;
  double spread;
  double departure;  ///< The observation less the mean.
};

struct Compare {
  static constexpr const char* kName = "compare with observations";
  static constexpr int64_t kCost = 64;

  device::View<const double> block;
  device::View<const Measurement> measurements;
  device::View<Finding> findings;
  int32_t members;

  SPILLWAY_HD void operator()(int64_t /*row*/, int64_t one) const {
    const Moments found = Moments::of(members, [&](int32_t member) { return block(one, member); });
    findings(0, one) = {found.mean, std::sqrt(found.variance), measurements(0, one).value - found.mean};
  }
};

/// Makes `TransformWork::scaled`. An observation that is left out gets zeros.
struct ScaleAnomalies {
  static constexpr const char* kName = "scale anomalies";
  static constexpr int64_t kCost = 16;

  struct Settings {
    int32_t members;
    double gross_error;
  };

  device::View<const double> block;
  device::View<const Measurement> measurements;
  device::View<const Finding> findings;
  device::View<double> scaled;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t one, int64_t column) const {
    const Finding& found = findings(0, one);
    const double sd = measurements(0, one).sd;
    const double anomaly = column < settings.members ? block(one, column) - found.mean : found.departure;
    const bool is_used = found.verdict(sd, settings.gross_error) == Finding::Verdict::used;
    scaled(one, column) = is_used ? anomaly / (sd * std::sqrt(settings.members - 1.0)) : 0;
  }
};

/// Copies the rows of a block that some grid points need.
struct GatherRows {
  static constexpr const char* kName = "gather observations";

  device::View<const LocalObservation> observations;
  device::View<const double> block;
  device::View<double> gathered;

  SPILLWAY_HD void operator()(int64_t one, int64_t column) const {
    gathered(one, column) = block(static_cast<int64_t>(observations(0, one).row), column);
  }
};

}  // namespace spillway::assimilation
