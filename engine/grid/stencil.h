// A stencil is a struct that states the mathematics of one cell. Each device supplies the loop, and its own types of
// `Cell` and `Face`; see cpu_views.h. A stencil derives from `Stencil` and has
//
//     template <class Cell> State operator()(const Cell& cell) const;
//
// or, so that each face is computed once, derives from `FluxStencil` and has
//
//     template <Axis kAxis, class Face> State flux(const Face& face) const;
//     template <class Cell> State operator()(const Cell& cell, const State& divergence) const;
//
// or, so that the CPU computes a quantity at each corner once, derives from `CornerStencil` and has
//
//     template <class Cell> Real corner(const Cell& cell, int column_shift, int plane_shift) const;
//     template <class Cell, class Corners> State operator()(const Cell& cell, const Corners& corners) const;
#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include "engine/device/device.h"
#include "engine/grid/window.h"

namespace spillway::grid {

/// a × b + c with one rounding. Stencils are built so that nothing else is fused.
template <class Real>
SPILLWAY_HD Real fused(std::type_identity_t<Real> a, Real b, std::type_identity_t<Real> c) {
  return std::fma(a, b, c);
}

template <class Number, int kVariableCount, int kHaloCells>
struct Stencil {
  using Real = Number;
  using State = device::Values<Real, kVariableCount>;
  static constexpr int kVariables = kVariableCount;
  static constexpr int kHalo = kHaloCells;
  static constexpr bool kHasFluxes = false;
  static constexpr bool kHasCorners = false;
  static constexpr bool kSharesCorners = false;
  /// Whether every result is checked for being finite. A scheme that cannot blow up may say no.
  static constexpr bool kWatched = true;
};

/// Without `kCrossesRows` the grid has one row a plane, and nothing flows between rows.
template <class Number, int kVariableCount, int kHaloCells, bool kCrossesRows>
struct FluxStencil : Stencil<Number, kVariableCount, kHaloCells> {
  static constexpr bool kHasFluxes = true;
  static constexpr bool kHasRowFluxes = kCrossesRows;

  Number per_column;  ///< One over the spacing, as are the next two.
  Number per_row;
  Number per_plane;
};

/// Corner (0, 0) is where a cell's lower faces across the columns and the planes meet. `corner` reads only the four
/// cells round a corner, and gives the same from whichever cell it is seen. `corners(column_shift, plane_shift)` is its
/// result, for shifts from 1 - `kHaloCells` to `kHaloCells`.
template <class Number, int kVariableCount, int kHaloCells>
struct CornerStencil : Stencil<Number, kVariableCount, kHaloCells> {
  static constexpr bool kHasCorners = true;
  /// Sharing computes every corner within reach. A stencil for which some of those have no value says no.
  static constexpr bool kSharesCorners = true;
};

/// The new state of a cell, from corners that are computed when they are asked for.
template <class Rule, class Cell>
SPILLWAY_HD typename Rule::State next_state(const Rule& stencil, const Cell& cell) {
  if constexpr (Rule::kHasCorners) {
    return stencil(cell, [&](int i, int j) { return stencil.corner(cell, i, j); });
  } else {
    return stencil(cell);
  }
}

/// The same for a `FluxStencil`. Each of the last arguments is the upper face's flux less the lower one's.
template <class Rule, class Cell, class State>
SPILLWAY_HD State next_state(const Rule& stencil, const Cell& cell, const State& across_columns,
                             const State& across_planes, const State& across_rows) {
  State divergence;
  device::unrolled<Rule::kVariables>([&](int v) {
    divergence[v] = across_columns[v] * stencil.per_column + across_planes[v] * stencil.per_plane;
    if constexpr (Rule::kHasRowFluxes) divergence[v] += across_rows[v] * stencil.per_row;
  });
  return stencil(cell, divergence);
}

/// If this is finite, so is all of `state`.
template <class Real, int kCount>
SPILLWAY_HD Real sum_to_watch(const device::Values<Real, kCount>& state) {
  Real sum = state[0];
  device::unrolled<kCount - 1>([&](int v) { sum += state[v + 1]; });
  return sum;
}

/// Computes `planes` of `update.out`. Defined in stencil_loops.cuh, for .cu files to include.
template <class Rule>
void apply_stencil(device::Device& device, const SlabUpdate& update, Range planes, const Rule& stencil);

}  // namespace spillway::grid
