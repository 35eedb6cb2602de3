// The slow tendencies of a Runge-Kutta stage, with fifth-order upwind advection (Wicker and Skamarock, 2002).
#pragma once

#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {

/// `speed` times the value at a face less `offset`. `value(cell)` is asked for the cells -3 to 2, and the face lies
/// before cell 0.
template <class Real, class Value>
SPILLWAY_HD Real upwind_flux(Real speed, const Value& value, Real offset = 0) {
  using grid::fused;
  const Real centred =
      fused(Real(37.0 / 60), value(0) + value(-1),
            fused(Real(-8.0 / 60), value(1) + value(-2), fused(Real(1.0 / 60), value(2) + value(-3), -offset)));
  const Real roughness = fused(Real(10.0 / 60), value(0) - value(-1),
                               fused(Real(-5.0 / 60), value(1) - value(-2), Real(1.0 / 60) * (value(2) - value(-3))));
  return fused(speed, centred, -std::fabs(speed) * roughness);
}

/// All that changes one component of the wind, but for the pressure and mixing.
template <class Real, int kAxis>
struct Acceleration : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real coriolis;

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& air) const {
    const Real own = this->wind(air, kAxis);
    const Real advection = this->divergence([&](int axis, Shift face) {
      const Real speed = Real(0.5) * (this->wind(air, axis, face - along(kAxis)) + this->wind(air, axis, face));
      return upwind_flux(
          speed, [&](int cell) { return this->wind(air, kAxis, face + along(axis, cell)); }, own);
    });
    const Level<Real>& base = this->rest(air);
    if constexpr (kAxis == kAlongZ) {
      return {Real(kGravity / 2) * (lightness(air, along(kAlongZ, -1)) + lightness(air, {})) - advection -
              base.face_damping * own};
    } else {
      // The sounding's wind is taken to be geostrophic.
      constexpr int kOther = kAlongY - kAxis;
      const auto pair = [&](Shift shift) {
        return this->wind(air, kOther, shift) + this->wind(air, kOther, shift + along(kOther));
      };
      const Real across = Real(0.25) * (pair(along(kAxis, -1)) + pair({})) - (kAxis == kAlongX ? base.v : base.u);
      return {(kAxis == kAlongX ? coriolis : -coriolis) * across - advection -
              base.damping * (own - (kAxis == kAlongX ? base.u : base.v))};
    }
  }

  /// The relative departure of the density potential temperature.
  SPILLWAY_HD Real lightness(const Cell& air, Shift shift) const {
    const Level<Real>& base = this->rest(air, shift);
    const Real more_water = (air(kVapour, shift) - base.vapour) + (air(kCloud, shift) - base.cloud) + air(kRain, shift);
    return (air(kTheta, shift) - base.theta_rho * more_water) / (base.theta_rho * (1 + this->water(air, shift)));
  }
};

/// The acoustic substeps carry the mean of theta's two cells through a face. This adds the rest of the upwind value.
template <class Real>
struct Heating : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& air) const {
    const Real advection = this->divergence([&](int axis, Shift face) {
      const auto theta_at = [&](int cell) { return air(kTheta, face + along(axis, cell)); };
      return upwind_flux(this->face_density(air, axis, face) * this->wind(air, axis, face), theta_at,
                         Real(0.5) * (theta_at(-1) + theta_at(0)));
    });
    // Water gives up heat as the air round it rises and cools, so moist air does not quite keep its theta.
    const Level<Real>& base = this->rest(air);
    const Real kappa = (Real(kDryConstant) + Real(kVapourConstant) * air(kVapour)) /
                       heat_capacity(air(kVapour), air(kCloud) + air(kRain));
    const Real rising = Real(0.5) * (this->wind(air, kAlongZ) + this->wind(air, kAlongZ, along(kAlongZ)));
    const Real warming = this->theta(air) * (kappa - Real(kKappa)) * base.lapse * rising;
    return {this->density(air) * (warming - base.damping * air(kTheta)) - advection};
  }
};

}  // namespace spillway::models::storm
