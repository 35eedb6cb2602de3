// What the levels of a storm's step hold, and what all of its kernels share.
#pragma once

#include "apps/models/weather/storm/thermodynamics.h"
#include "engine/grid/staggered.h"
#include "engine/grid/stencil.h"

namespace spillway::models::storm {

using grid::along;
using grid::kAlongX;
using grid::kAlongY;
using grid::kAlongZ;
using grid::Shift;

// The state. An estimate of it within a step has one more variable at the end: how fast condensation has heated it.
inline constexpr int kDensity = 0;  ///< Of dry air. This and theta are departures from the sounding.
inline constexpr int kWind = 1;     ///< Three components, on the lower faces.
/// No air moves through the ground, so the lowest level of w holds the rain that has fallen instead.
inline constexpr int kRainfall = kWind + kAlongZ;
inline constexpr int kTheta = 4;
inline constexpr int kVapour = 5;  ///< This and all that follow are scalars: mixing ratios that are never negative.
inline constexpr int kCloud = 6;
inline constexpr int kRain = 7;
inline constexpr int kFirstTracer = 8;

/// The slow tendencies.
inline constexpr int kAcceleration = 0;
inline constexpr int kHeating = 3;  ///< Of the density times theta.
inline constexpr int kTendencyCount = 4;

/// An acoustic substep has the first two, and the forcing of them has all; see sound.h.
inline constexpr int kImpulse = 0;
inline constexpr int kPotential = 1;
inline constexpr int kSoundCount = 2;
inline constexpr int kStiffness = 2;
inline constexpr int kLinearRise = 3;
inline constexpr int kQuadraticRise = 4;
inline constexpr int kForcingCount = 5;

/// The flow through the lower faces: the new wind, and then fluxes of dry air and of each scalar.
inline constexpr int kNewWind = 0;
inline constexpr int kMassFlux = 3;
SPILLWAY_HD constexpr int flux_of(int scalar) { return 6 + 3 * (scalar - kVapour); }

/// The sounding at the centres of one level.
template <class Real>
struct Level {
  Real density;
  Real theta;
  Real exner;
  Real vapour;
  Real cloud;
  Real u;
  Real v;
  Real per_heat;      ///< One over the density times theta.
  Real theta_rho;     ///< The density potential temperature: theta / (1 + all water).
  Real lapse;         ///< The slope of the logarithm of pressure.
  Real per_span;      ///< One over the distance between the levels above and below, or at a wall this one.
  Real fall_factor;   ///< How much faster rain falls here than at the ground.
  Real damping;       ///< The sponge's rate.
  Real face_damping;  ///< The same at the lower faces.
};

template <class Number>
struct Kernel {
  using Real = Number;
  using Cell = grid::StaggeredCell<Real>;
  template <int kCount>
  using Values = device::Values<Real, kCount>;
  static constexpr bool kWatched = false;

  const Level<Real>* levels;  ///< With one more beyond each wall, which mirrors the last within.
  Values<3> per_spacing;
  Real dt;  ///< From the start of the step to the end of this Runge-Kutta stage.

  SPILLWAY_HD const Level<Real>& rest(const Cell& cell, Shift shift = {}) const {
    return levels[cell.level() + shift.z];
  }
  SPILLWAY_HD Real density(const Cell& air, Shift shift = {}) const {
    return rest(air, shift).density + air(kDensity, shift);
  }
  SPILLWAY_HD Real theta(const Cell& air, Shift shift = {}) const {
    return rest(air, shift).theta + air(kTheta, shift);
  }
  SPILLWAY_HD static Real water(const Cell& air, Shift shift = {}) {
    return air(kVapour, shift) + air(kCloud, shift) + air(kRain, shift);
  }
  SPILLWAY_HD static Real wind(const Cell& air, int axis, Shift shift = {}) {
    return air.component(kWind, axis, shift);
  }

  SPILLWAY_HD Real exner_departure(const Cell& air) const {
    const Level<Real>& base = rest(air);
    const Real rise = (air(kDensity) * base.theta + density(air) * air(kTheta)) * base.per_heat;
    return base.exner * math::power_rise(rise, kExnerPower);
  }
  SPILLWAY_HD Real temperature(const Cell& air) const {
    return theta(air) * (rest(air).exner + exner_departure(air)) / moist_factor(air(kVapour));
  }

  // A face is named by the cell that it is the lower face of.

  SPILLWAY_HD Real face_density(const Cell& air, int axis, Shift face) const {
    return Real(0.5) * (density(air, face - along(axis)) + density(air, face));
  }
  SPILLWAY_HD Real face_theta(const Cell& air, int axis, Shift face) const {
    return Real(0.5) * (theta(air, face - along(axis)) + theta(air, face));
  }

  /// `flux(axis, face)` is asked for the cell's six faces. Opposite ones are treated alike, so that a mirrored storm
  /// stays mirrored to the bit.
  template <class Flux>
  SPILLWAY_HD Real divergence(const Flux& flux) const {
    Real sum = 0;
    device::unrolled<3>([&](int axis) {
      const Real difference = flux(axis, along(axis)) - flux(axis, Shift{});
      sum = axis == 0 ? difference * per_spacing[axis] : grid::fused(difference, per_spacing[axis], sum);
    });
    return sum;
  }

  SPILLWAY_HD static Real larger(Real a, Real b) { return a < b ? b : a; }
  SPILLWAY_HD static Real smaller(Real a, Real b) { return b < a ? b : a; }
  /// The far tails of a disturbance would become subnormal numbers, which the devices treat differently.
  SPILLWAY_HD static Real without_tail(Real value) { return std::fabs(value) < Real(1e-30) ? 0 : value; }
};

}  // namespace spillway::models::storm
