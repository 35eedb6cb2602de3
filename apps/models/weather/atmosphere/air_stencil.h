// Dry compressible air in flux form, as departures from a hydrostatic background that moves with a uniform wind.
// Faces are fourth-order, with a third-difference flux that damps the shortest waves.
#pragma once

#include "engine/core/inline_powers.h"
#include "engine/grid/stencil.h"

namespace spillway::models::air {

inline constexpr double kGravity = 9.81;
inline constexpr double kHeatCapacity = 1004;  ///< At constant pressure.
inline constexpr double kGasConstant = 287;
inline constexpr double kGamma = kHeatCapacity / (kHeatCapacity - kGasConstant);

/// In m/s. As a rate, the damping does not depend on the time step.
inline constexpr double kDampingSpeed = 0.01 * 450 / 16;

// The variables. The columns are x. In 2D the planes are z; in 3D they are y and the rows are z.
inline constexpr int kDensity = 0;
inline constexpr int kHeat = 1;  ///< Density times potential temperature.
SPILLWAY_HD constexpr int momentum_along(grid::Axis axis) {
  return axis == grid::Axis::columns ? 2 : 3 + int{axis == grid::Axis::rows};
}

/// The background at one height.
template <class Real>
struct Level {
  Real density;
  Real heat;
  Real per_heat;
  Real pressure;
  Real theta;
};

template <class Real, bool kIs3d, bool kViscous>
struct Dynamics : grid::FluxStencil<Real, kIs3d ? 5 : 4, 2, kIs3d> {
  static constexpr int kCount = kIs3d ? 5 : 4;
  static constexpr grid::Axis kUp = kIs3d ? grid::Axis::rows : grid::Axis::planes;
  using State = device::Values<Real, kCount>;

  const Level<Real>* levels;  ///< For each half cell from the ground, and for one more beyond each wall.
  Real wind_x;
  Real wind_y;
  Real viscosity;
  Real dt;

  template <grid::Axis kAxis, class Face>
  SPILLWAY_HD State flux(const Face& face) const {
    constexpr int kNormal = momentum_along(kAxis);
    const auto at = [&](int v, int cell) {
      return kAxis == kUp && v == kNormal ? face(v, cell) * face.mirror_sign(cell) : face(v, cell);
    };
    const Level<Real>* const level = levels + (kIs3d ? face.half_row() : face.half_plane());

    State value;
    State result;
    device::unrolled<kCount>([&](int v) {
      value[v] = Real(7.0 / 12) * (at(v, -1) + at(v, 0)) - Real(1.0 / 12) * (at(v, -2) + at(v, 1));
      result[v] = Real(kDampingSpeed) * (at(v, 1) - at(v, -2)) - Real(3 * kDampingSpeed) * (at(v, 0) - at(v, -1));
    });

    const Real density = level->density + value[kDensity];
    const Real velocity = value[kNormal] / density;
    const Real wind = kAxis == grid::Axis::columns ? wind_x : wind_y;
    const Real with_wind = kAxis == kUp ? velocity : velocity + wind;
    result[kDensity] += kAxis == kUp ? value[kNormal] : value[kNormal] + wind * value[kDensity];
    result[kHeat] += velocity * level->heat;
    device::unrolled<kCount - 1>([&](int i) { result[i + 1] += with_wind * value[i + 1]; });
    result[kNormal] += level->pressure * math::power_rise(value[kHeat] * level->per_heat, kGamma);

    if constexpr (kViscous) {
      const Level<Real>& before = level[kAxis == kUp ? -1 : 0];
      const Level<Real>& after = level[kAxis == kUp ? 1 : 0];
      const Real per_before = 1 / (before.density + at(kDensity, -1));
      const Real per_after = 1 / (after.density + at(kDensity, 0));
      const Real per_spacing = kAxis == grid::Axis::columns ? this->per_column
                               : kAxis == grid::Axis::rows  ? this->per_row
                                                            : this->per_plane;
      const Real conductance = viscosity * per_spacing * density;
      result[kHeat] -= conductance * ((at(kHeat, 0) - after.theta * at(kDensity, 0)) * per_after -
                                      (at(kHeat, -1) - before.theta * at(kDensity, -1)) * per_before);
      device::unrolled<kCount - 2>(
          [&](int i) { result[i + 2] -= conductance * (at(i + 2, 0) * per_after - at(i + 2, -1) * per_before); });
    }
    return result;
  }

  template <class Cell>
  SPILLWAY_HD State operator()(const Cell& cell, const State& divergence) const {
    State next;
    device::unrolled<kCount>([&](int v) {
      const Real loss = v == momentum_along(kUp) ? divergence[v] + Real(kGravity) * cell(kDensity) : divergence[v];
      next[v] = cell.start(v) - dt * loss;
    });
    return next;
  }
};

}  // namespace spillway::models::air
