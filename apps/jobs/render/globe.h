// Places on the Earth, and how the cells of a grid lie among them.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace spillway::jobs {

inline constexpr double kRadiansPerDegree = std::numbers::pi / 180;

/// From the centre of the Earth: x to 0°E on the equator, y to 90°E, and z to the North Pole.
using EarthVector = std::array<double, 3>;

inline double dot(const EarthVector& a, const EarthVector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// In degrees east and north.
struct LonLat {
  static LonLat of(const EarthVector& vector) {
    return {std::atan2(vector[1], vector[0]) / kRadiansPerDegree,
            std::atan2(vector[2], std::hypot(vector[0], vector[1])) / kRadiansPerDegree};
  }
  EarthVector vector() const {
    const double ring = std::cos(lat * kRadiansPerDegree);
    return {ring * std::cos(lon * kRadiansPerDegree), ring * std::sin(lon * kRadiansPerDegree),
            std::sin(lat * kRadiansPerDegree)};
  }

  double lon;
  double lat;
};

/// A point of a plot or of a grid, as shares of its width from the left and of its height from the top. A grid reaches
/// to the outer edges of its cells. The default is no point.
struct Spot {
  bool exists() const { return !std::isnan(x) && !std::isnan(y); }
  bool is_inside() const { return x >= 0 && x <= 1 && y >= 0 && y <= 1; }

  double x = NAN;
  double y = NAN;
};

class EarthGrid {
 public:
  virtual ~EarthGrid() = default;

  /// For a place beyond the grid, a spot that is not inside it.
  virtual Spot locate(LonLat place) const = 0;
  virtual LonLat place_at(Spot spot) const = 0;
  /// Whether its last column is next to its first.
  virtual bool wraps() const { return false; }
};

}  // namespace spillway::jobs
