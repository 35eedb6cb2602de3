// Stencils that take each path through the loops. They multiply only by powers of two, so their bits do not depend on
// whether a compiler fuses.
#pragma once

#include "engine/grid/stencil.h"
#include "tests/support/rooms.h"

namespace spillway::test {

/// Reads along each axis, along a diagonal, and at a place that is known only at run time.
template <class Real, int kCount, int kReach>
struct GatherProbe : Stencil<Real, kCount, kReach> {
  device::Values<int, 3> shift;
  int variable;

  template <class Cell>
  SPILLWAY_HD device::Values<Real, kCount> operator()(const Cell& cell) const {
    device::Values<Real, kCount> next;
    unrolled<kCount>([&](int v) {
      const Real axes = (cell(v, -kReach) - cell(v, 1)) + (cell(v, 0, -1) - cell(v, 0, kReach)) +
                        (cell(v, 0, 0, -kReach) - cell(v, 0, 0, kReach));
      const Real diagonal = cell(kCount - 1 - v, kReach, -kReach, 1);
      const auto place = static_cast<Real>((cell.column() + 2 * cell.row() + 3 * cell.plane()) % 7);
      next[v] = cell.start(v) + (axes + diagonal + place) / 8 - cell(variable, shift[0], shift[1], shift[2]) / 4;
    });
    return next;
  }
};

/// Reads every corner within reach.
template <class Real, int kReach>
struct CornerProbe : CornerStencil<Real, 2, kReach> {
  template <class Cell>
  SPILLWAY_HD Real corner(const Cell& cell, int i, int j) const {
    return (cell(0, i, 0, j) - cell(0, i - 1, 0, j - 1)) + (cell(1, i - 1, 0, j) - cell(1, i, 0, j - 1)) / 2;
  }

  template <class Cell, class Corners>
  SPILLWAY_HD device::Values<Real, 2> operator()(const Cell& cell, const Corners& corners) const {
    Real sum = 0;
    unrolled<4 * kReach * kReach>(
        [&](int n) { sum = corners(n % (2 * kReach) + 1 - kReach, n / (2 * kReach) + 1 - kReach) - sum / 2; });
    return {cell.start(0) + sum / 4, cell(1) - corners(0, 0) / 4};
  }
};

/// Its fluxes depend on where a face is, and on the walls.
template <class Real, bool kCrossesRows>
struct FluxProbe : FluxStencil<Real, 2, 2, kCrossesRows> {
  FluxProbe() : FluxStencil<Real, 2, 2, kCrossesRows>{{}, 0.5, 0.25, 0.125} {}

  template <grid::Axis kAxis, class Face>
  SPILLWAY_HD device::Values<Real, 2> flux(const Face& face) const {
    const auto place = static_cast<Real>((face.half_row() + 2 * face.half_plane()) % 5);
    return {face(1, -2) * face.mirror_sign(-2) + face(1, 1) * face.mirror_sign(1),
            face(0, -1) - face(0, 0) / 2 + place};
  }

  template <class Cell>
  SPILLWAY_HD device::Values<Real, 2> operator()(const Cell& cell, const device::Values<Real, 2>& divergence) const {
    return {cell.start(0) - divergence[0], cell(1) - divergence[1]};
  }
};

}  // namespace spillway::test
