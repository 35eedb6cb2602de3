// Where grid points and observations are, and how much an observation counts at a distance.
#pragma once

#include <cmath>

#include "engine/device/values.h"

namespace spillway::assimilation {

/// Three coordinates in the units of the radius, and then a level. A place on a sphere is a point of its surface. A
/// level of NaN is near to all others.
using Place = device::Values<double, 4>;
inline constexpr int kLevel = 3;

/// Gaspari and Cohn's (1999) function of a distance over their c. It falls from 1 at 0 to 0 at 2.
SPILLWAY_HD inline double gaspari_cohn(double r) {
  if (r <= 1) return 1 + r * r * (-5.0 / 3 + r * (5.0 / 8 + r * (0.5 - r / 4)));
  if (!(r < 2)) return 0;
  // In factors, since the sum of its terms would cancel near 2, and could come out negative.
  const double left = (2 - r) * (2 - r);
  return left * left * (r * (2 * r + 4) - 1) / (24 * r);
}

/// The smallest box round some places.
struct Region {
  static Region of_nothing() {
    return {{INFINITY, INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
  }

  void add(const Place& place) {
    for (int axis = 0; axis <= kLevel; ++axis) {
      const bool is_anywhere = axis == kLevel && std::isnan(place[axis]);
      low[axis] = is_anywhere ? -INFINITY : std::fmin(low[axis], place[axis]);
      high[axis] = is_anywhere ? INFINITY : std::fmax(high[axis], place[axis]);
    }
  }

  Place low;
  Place high;
};

class Localization {
 public:
  /// Each radius is Gaspari and Cohn's c, and may be infinite. `sphere` is the radius of the sphere along whose great
  /// circles distances are measured, or 0 if they are straight.
  Localization(double radius, double vertical_radius, double sphere)
      : radius_(radius), vertical_radius_(vertical_radius), sphere_(sphere) {
    constexpr double kMargin = 1 + 1e-9;  // So that rounding never hides an observation that has a weight.
    const double chord = sphere > 0 && radius < sphere * 1.5 ? 2 * sphere * std::sin(radius / sphere) : INFINITY;
    reach_ = kMargin * (sphere > 0 ? chord : 2 * radius);
  }

  SPILLWAY_HD double weight(const Place& one, const Place& other) const {
    double squares = 0;
    for (int axis = 0; axis < kLevel; ++axis) squares += (one[axis] - other[axis]) * (one[axis] - other[axis]);
    if (!(squares <= reach_ * reach_)) return 0;
    const double chord = std::sqrt(squares);
    const double distance = sphere_ > 0 ? 2 * sphere_ * std::asin(std::fmin(1.0, chord / (2 * sphere_))) : chord;
    const double rise = std::fabs(one[kLevel] - other[kLevel]);
    return gaspari_cohn(distance / radius_) * (rise > 0 ? gaspari_cohn(rise / vertical_radius_) : 1);
  }

  /// False only if no place of one has a weight at any place of the other.
  SPILLWAY_HD bool may_reach(const Region& one, const Region& other) const {
    const auto gap = [&](int axis) {
      const double above = one.low[axis] - other.high[axis];
      const double below = other.low[axis] - one.high[axis];
      return above > 0 ? above : (below > 0 ? below : 0);
    };
    return gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2) <= reach_ * reach_ &&
           gap(kLevel) <= 2 * vertical_radius_;
  }

  /// How many radii a length along one axis of a place is.
  double in_radii(int axis, double length) const { return length / (axis == kLevel ? vertical_radius_ : radius_); }

 private:
  double radius_;
  double vertical_radius_;
  double sphere_;
  double reach_;  // The longest straight line between two places that have a weight.
};

}  // namespace spillway::assimilation
