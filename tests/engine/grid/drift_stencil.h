// A stencil as a user might write one, with every kind of reach: two stages, a halo of 2, diagonal neighbours, and a
// variable that reverses at walls.
#pragma once

#include "engine/grid/stencil.h"
#include "tests/support/rooms.h"

namespace spillway::test {

struct Drift : FluxStencil<double, 2, 2, true> {
  double dt;

  template <grid::Axis kAxis, class Face>
  SPILLWAY_HD State flux(const Face& face) const {
    return {face(1, -2) * face.mirror_sign(-2) + face(1, 1) * face.mirror_sign(1), face(0, -1) - 0.5 * face(0, 0)};
  }

  template <class Cell>
  SPILLWAY_HD State operator()(const Cell& cell, const State& divergence) const {
    return {cell.start(0) - dt * divergence[0], cell.start(1) - dt * (divergence[1] + cell(0, 2, -1, -2))};
  }
};

}  // namespace spillway::test
