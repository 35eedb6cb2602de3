#pragma once

#include <numbers>

#include "engine/assimilation/localization.h"

namespace spillway::jobs {

inline constexpr double kEarthRadius = 6.371e6;
inline constexpr double kRadiansInDegree = std::numbers::pi / 180;

/// In metres, and at no level.
inline assimilation::Place on_globe(double latitude, double longitude) {
  const double north = latitude * kRadiansInDegree;
  const double east = longitude * kRadiansInDegree;
  return {kEarthRadius * std::cos(north) * std::cos(east), kEarthRadius * std::cos(north) * std::sin(east),
          kEarthRadius * std::sin(north), NAN};
}

}  // namespace spillway::jobs
