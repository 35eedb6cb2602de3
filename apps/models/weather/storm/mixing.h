// Mixing by eddies that are smaller than a cell. It acts in the last Runge-Kutta stage. The constant part of the
// viscosity mixes only departures from the sounding, which it would otherwise wear away.
#pragma once

#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {

/// How much faster heat and water mix than momentum: one over the turbulent Prandtl number.
inline constexpr double kScalarMixing = 3;

template <class Real>
struct MixingKernel : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real constant;  ///< The viscosity's constant part.

  /// Twice the rate of strain of the axes `a` and `b`. It lies on the edge where the lower faces of `cell` across the
  /// two meet, or if they are one axis, at the centre before `cell`.
  SPILLWAY_HD Real shear(const Cell& air, int a, int b, Shift cell) const {
    return (this->wind(air, a, cell) - this->wind(air, a, cell - along(b))) * this->per_spacing[b] +
           (this->wind(air, b, cell) - this->wind(air, b, cell - along(a))) * this->per_spacing[a];
  }

  /// The flux down the gradient of `value(cell)`. Across levels, `rise` is added to the viscosity times its difference.
  template <class Value>
  SPILLWAY_HD Real eddy_flux(const Cell& air, const Cell& eddies, int axis, Shift face, const Value& value,
                             Real rise) const {
    const Shift before = face - along(axis);
    const Real viscosity = Real(0.5) * (eddies(0, before) + eddies(0, face));
    Real sum = viscosity * (value(face) - value(before));
    if (axis == kAlongZ) sum += rise;
    return -Real(kScalarMixing) * this->per_spacing[axis] * this->face_density(air, axis, face) * sum;
  }
};

template <class Real>
struct ConstantViscosity : MixingKernel<Real> {
  SPILLWAY_HD device::Values<Real, 1> operator()(const grid::StaggeredCell<Real>& /*air*/) const {
    return {this->constant};
  }
};

/// Smagorinsky's viscosity, with Lilly's correction for stable air.
template <class Real>
struct EddyViscosity : MixingKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real length_squared;
  Real most;  ///< What a step can bear.

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& air) const {
    Real strain = 0;
    device::unrolled<3>([&](int a) {
      const int b = (a + 1) % 3;
      const auto squared = [&](int other, Shift cell) {
        const Real rate = this->shear(air, a, other, cell);
        return rate * rate;
      };
      strain +=
          Real(0.5) * squared(a, along(a)) + Real(0.25) * ((squared(b, {}) + squared(b, along(a))) +
                                                           (squared(b, along(b)) + squared(b, along(a) + along(b))));
    });
    const Real production = this->larger(strain - Real(kScalarMixing) * stability(air), 0);
    return {this->constant + this->smaller(length_squared * std::sqrt(production), most)};
  }

  /// The square of the buoyancy frequency. In cloud it is that of Durran and Klemp (1982).
  SPILLWAY_HD Real stability(const Cell& air) const {
    constexpr Real kLeastCloud = 1e-5;
    const Shift up = along(kAlongZ);
    const Shift down = along(kAlongZ, -1);
    const Real vapour = air(kVapour);
    const Real more_vapour = air(kVapour, up) - air(kVapour, down);
    const Real more_water = this->water(air, up) - this->water(air, down);
    const Real warmer = (this->theta(air, up) - this->theta(air, down)) / this->theta(air);

    const Real temperature = this->temperature(air);
    const Real heat = latent_heat(temperature) / temperature;
    const Real uptake = (1 + heat * vapour * Real(1 / kDryConstant)) /
                        (1 + heat * heat * vapour * Real(1 / (kDryCapacity * kVapourConstant)));
    const Real saturated = uptake * (warmer + (heat * Real(1 / kDryCapacity) - Real(1 / kEpsilon)) * more_vapour);
    return Real(kGravity) * this->rest(air).per_span * ((air(kCloud) > kLeastCloud ? saturated : warmer) - more_water);
  }
};

/// Adds to the slow tendencies.
template <class Real>
struct MixAir : MixingKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, kTendencyCount> operator()(const Cell& air, const Cell& eddies,
                                                              const Cell& slow) const {
    device::Values<Real, kTendencyCount> sums;
    device::unrolled<3>([&](int a) {
      const Real force = this->divergence([&](int b, Shift face) { return stress(air, eddies, a, b, face); });
      sums[kAcceleration + a] = slow(kAcceleration + a) + force * (1 / resting_density(air, {}, a == kAlongZ));
    });
    sums[kHeating] = slow(kHeating) - this->divergence([&](int axis, Shift face) {
      const Shift before = face - along(axis);
      const Real eddy_part = Real(0.5) * (eddies(0, before) + eddies(0, face)) - this->constant;
      return this->eddy_flux(
          air, eddies, axis, face, [&](Shift cell) { return air(kTheta, cell); },
          eddy_part * (this->rest(air, face).theta - this->rest(air, before).theta));
    });
    return sums;
  }

  SPILLWAY_HD Real resting_density(const Cell& air, Shift cell, bool on_lower_face) const {
    const Real own = this->rest(air, cell).density;
    return on_lower_face ? Real(0.5) * (this->rest(air, cell - along(kAlongZ)).density + own) : own;
  }

  SPILLWAY_HD Real stress(const Cell& air, const Cell& eddies, int a, int b, Shift cell) const {
    const Real rate = this->shear(air, a, b, cell);
    const Shift before = cell - along(a);
    if (a == b) return resting_density(air, before, false) * eddies(0, before) * rate;
    const Real viscosity = Real(0.25) * ((eddies(0, cell) + eddies(0, before)) +
                                         (eddies(0, cell - along(b)) + eddies(0, before - along(b))));
    Real per_mass = viscosity * rate;
    if (b == kAlongZ) {
      const Level<Real>& above = this->rest(air, cell);
      const Level<Real>& below = this->rest(air, cell - along(b));
      per_mass -= this->constant * ((a == kAlongX ? above.u - below.u : above.v - below.v) * this->per_spacing[b]);
    }
    return resting_density(air, cell, a == kAlongZ || b == kAlongZ) * per_mass;
  }
};

/// Adds to a scalar's fluxes.
template <class Real>
struct MixScalar : MixingKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  int scalar;

  SPILLWAY_HD device::Values<Real, 3> operator()(const Cell& air, const Cell& eddies, const Cell& flow) const {
    const Level<Real>& above = this->rest(air);
    const Level<Real>& below = this->rest(air, along(kAlongZ, -1));
    const Real rise =
        Real(scalar == kVapour) * (above.vapour - below.vapour) + Real(scalar == kCloud) * (above.cloud - below.cloud);
    device::Values<Real, 3> sums;
    device::unrolled<3>([&](int axis) {
      sums[axis] = flow(flux_of(scalar) + axis) +
                   this->eddy_flux(
                       air, eddies, axis, {}, [&](Shift cell) { return air(scalar, cell); }, -this->constant * rise);
    });
    return sums;
  }
};

}  // namespace spillway::models::storm
