// The plainest loop for any stencil, which resolves the boundaries at each access and shares nothing between cells.
#pragma once

#include "engine/grid/stencil.h"
#include "tests/engine/grid/plain_state.h"

namespace spillway::test {

template <class Real>
struct PlainCell {
  PlainState& previous;
  PlainState& first;
  CellIndex index;

  Real operator()(int variable, int64_t i = 0, int j = 0, int k = 0) const {
    return static_cast<Real>(previous.at(variable, {index[0] + i, index[1] + j, index[2] + k}));
  }
  Real start(int variable) const { return static_cast<Real>(first.at(variable, index)); }
  int64_t column() const { return index[0]; }
  int64_t row() const { return index[1]; }
  int64_t plane() const { return index[2]; }
};

/// The lower face of a cell.
template <class Real>
struct PlainFace {
  PlainState& state;
  CellIndex index;
  int axis;

  Real operator()(int variable, int cell) const {
    CellIndex shifted = index;
    shifted[axis] += cell;
    return static_cast<Real>(state.at(variable, shifted));
  }
  Real mirror_sign(int cell) const {
    const std::array axes{state.grid.columns, state.grid.rows, state.grid.planes};
    return axes[axis].resolve(index[axis] + cell).mirrored ? -1 : 1;
  }
  int64_t half_row() const { return 2 * index[1] + (axis == 1 ? 0 : 1); }
  int64_t half_plane() const { return 2 * index[2] + (axis == 2 ? 0 : 1); }
};

template <grid::Axis kAxis, class Rule>
typename Rule::State plain_flux_difference(const Rule& stencil, PlainState& state, CellIndex index) {
  PlainFace<typename Rule::Real> face{state, index, static_cast<int>(kAxis)};
  const auto lower = stencil.template flux<kAxis>(face);
  ++face.index[face.axis];
  auto difference = stencil.template flux<kAxis>(face);
  for (int v = 0; v < Rule::kVariables; ++v) difference[v] -= lower[v];
  return difference;
}

template <class Rule>
PlainState plain_stage(const Rule& stencil, PlainState previous, PlainState first) {
  const Grid& shape = first.grid;
  PlainState next(shape);
  for (int64_t i = 0; i < shape.cells(); ++i) {
    const int64_t line = i / shape.columns.cells;
    const CellIndex index{i % shape.columns.cells, line % shape.rows.cells, line / shape.rows.cells};
    const PlainCell<typename Rule::Real> cell{previous, first, index};
    typename Rule::State state;
    if constexpr (Rule::kHasFluxes) {
      state = next_state(stencil, cell, plain_flux_difference<grid::Axis::columns>(stencil, previous, index),
                         plain_flux_difference<grid::Axis::planes>(stencil, previous, index),
                         plain_flux_difference<grid::Axis::rows>(stencil, previous, index));
    } else {
      state = next_state(stencil, cell);
    }
    for (int v = 0; v < Rule::kVariables; ++v) next.at(v, index) = state[v];
  }
  return next;
}

}  // namespace spillway::test
