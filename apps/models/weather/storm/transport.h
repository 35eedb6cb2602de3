// The end of a Runge-Kutta stage. Dry air, heat and scalars all move with the same flux of mass, so their totals are
// kept, and so is a uniform mixing ratio.
#pragma once

#include "apps/models/weather/storm/advection.h"

namespace spillway::models::storm {

template <class Real>
struct ScalarFlux : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  int scalar;

  SPILLWAY_HD device::Values<Real, 3> operator()(const Cell& air, const Cell& flow) const {
    device::Values<Real, 3> flux;
    device::unrolled<3>([&](int axis) {
      flux[axis] = upwind_flux(flow(kMassFlux + axis), [&](int cell) { return air(scalar, along(axis, cell)); });
    });
    return flux;
  }
};

/// Makes the density, the wind and theta.
template <class Real>
struct MoveAir : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;
  static constexpr bool kWatched = true;

  SPILLWAY_HD device::Values<Real, kVapour> operator()(const Cell& flow, const Cell& air, const Cell& slow,
                                                       const Cell& start) const {
    const auto mass_flux = [&](int axis, Shift face) { return flow.component(kMassFlux, axis, face); };
    const Real departure = this->without_tail(start(kDensity) - this->dt * this->divergence(mass_flux));
    const Real outflow = this->divergence([&](int axis, Shift face) {
      const Shift before = face - along(axis);
      Real twice = air(kTheta, before) + air(kTheta, face);
      if (axis == kAlongZ) twice += this->rest(air, face.z > 0 ? face : before).theta - this->rest(air).theta;
      return mass_flux(axis, face) * Real(0.5) * twice;
    });
    const Real heat = this->density(start) * start(kTheta) + this->dt * (slow(kHeating) - outflow);
    const Real on_ground = air.level() == 0 ? 1 : 0;
    return {departure, this->without_tail(flow(kNewWind + kAlongX)), this->without_tail(flow(kNewWind + kAlongY)),
            this->without_tail(flow(kNewWind + kAlongZ)) + on_ground * start(kRainfall),
            this->without_tail(heat / (this->rest(air).density + departure))};
  }
};

template <class Real>
struct ScalarKernel : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  int scalar;

  /// Rain passes the ground, so only the lid is closed.
  SPILLWAY_HD Real flux(const Cell& flow, int axis, Shift face) const {
    return face.z > 0 ? flow.component(flux_of(scalar), axis, face) : flow(flux_of(scalar) + axis, face);
  }
  SPILLWAY_HD Real stock(const Cell& start) const { return this->density(start) * start(scalar); }
  SPILLWAY_HD Real share(const Cell& shares, Shift shift) const { return shares(scalar - kVapour, shift); }

  /// The share of its outflow that a cell can afford, if it may spend `funds`.
  SPILLWAY_HD Real affordable(const Cell& flow, Real funds) const {
    Real outflow = 0;
    device::unrolled<3>([&](int axis) {
      outflow += (this->larger(flux(flow, axis, along(axis)), 0) - this->smaller(flux(flow, axis, {}), 0)) *
                 (this->dt * this->per_spacing[axis]);
    });
    return outflow > funds ? funds / outflow : 1;
  }
};

// No scalar becomes negative, because the fluxes out of a cell are scaled down to what it can afford. A first round
// allows it only what it has. A second adds the inflow that the first has made certain, so that a wind which crosses
// more than a cell in a step is not held up.

template <class Real>
struct FirstLimit : ScalarKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& flow, const Cell& start) const {
    return {this->affordable(flow, this->stock(start))};
  }
};

template <class Real>
struct SecondLimit : ScalarKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& flow, const Cell& start, const Cell& shares) const {
    Real funds = this->stock(start);
    device::unrolled<3>([&](int axis) {
      const Real from_below = this->larger(this->flux(flow, axis, {}), 0) * this->share(shares, along(axis, -1));
      const Real from_above = this->smaller(this->flux(flow, axis, along(axis)), 0) * this->share(shares, along(axis));
      funds += (from_below - from_above) * (this->dt * this->per_spacing[axis]);
    });
    return {this->affordable(flow, funds)};
  }
};

template <class Real>
struct MoveScalar : ScalarKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  /// For an estimate, which may be negative.
  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& flow, const Cell& start, const Cell& made) const {
    return {after(start, made, [&](int axis, Shift face) { return this->flux(flow, axis, face); })};
  }

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& flow, const Cell& start, const Cell& made,
                                                 const Cell& shares) const {
    const Real moved = after(start, made, [&](int axis, Shift face) {
      const Real wanted = this->flux(flow, axis, face);
      return this->larger(wanted, 0) * this->share(shares, face - along(axis)) +
             this->smaller(wanted, 0) * this->share(shares, face);
    });
    return {this->larger(moved, 0)};  // Rounding may leave a cell that has spent all a trace below zero.
  }

  template <class Flux>
  SPILLWAY_HD Real after(const Cell& start, const Cell& made, const Flux& flux) const {
    return this->without_tail((this->stock(start) - this->dt * this->divergence(flux)) / this->density(made));
  }
};

}  // namespace spillway::models::storm
