#pragma once

#include "engine/device/cpu/loops.h"
#include "engine/grid/cell_block.h"
#include "engine/grid/cpu_corner_loop.h"
#include "engine/grid/cpu_flux_loop.h"

namespace spillway::grid::cpu {

template <class Rule>
SPILLWAY_VECTOR_CLONES void update_cells(const Rule stencil, const SlabUpdate& update, const CellBlock block) {
  for (int64_t row = block.rows.first; row < block.rows.end(); ++row) {
    for (int64_t plane = block.planes.first; plane < block.planes.end(); ++plane) {
      const LineUpdate<Rule> line(update, plane, row);
      line.fill(block.columns, [&](int64_t i) { return next_state(stencil, line.cell(block.columns.first + i)); });
    }
  }
}

template <class Rule>
void update_block(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  if constexpr (Rule::kHasFluxes) {
    update_cells_from_fluxes(stencil, update, block);
  } else if constexpr (Rule::kSharesCorners) {
    update_cells_from_corners(stencil, update, block);
  } else {
    update_cells(stencil, update, block);
  }
}

/// The corners that a relay keeps belong to one thread.
template <class Rule>
void run_stencil(const SlabUpdate& update, Range planes, const Rule& stencil) {
  const CellBlock all{planes, update.rows, {0, update.previous.grid.columns.cells}};
  const auto run = [&](const CellBlock& block) { update_block(stencil, update, block); };
  share_cells(all, update.corners ? 0 : 4 * Rule::kVariables * Rule::kHalo, run);
}

}  // namespace spillway::grid::cpu
