#pragma once

#include "engine/device/cpu/loops.h"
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

/// Threads share the rows or columns where there are enough, so that each reads what it wrote in the stage before.
/// The corners that a relay keeps belong to one thread.
template <class Rule>
void run_stencil(const SlabUpdate& update, Range planes, const Rule& stencil) {
  const Grid& grid = update.previous.grid;
  const Range rows = update.rows;
  const Range columns{0, grid.columns.cells};
  const int64_t work = planes.count * rows.count * columns.count * 4 * Rule::kVariables * Rule::kHalo;
  const auto run = [&](const CellBlock& block) {
    if (block.planes.count > 0 && block.rows.count > 0 && block.columns.count > 0) update_block(stencil, update, block);
  };
  constexpr int64_t kManyParts = 16;
  if (update.corners) {
    run({planes, rows, columns});
  } else if (rows.count >= kManyParts) {
    device::cpu::share_out(rows.count, work, [&](int64_t begin, int64_t end) {
      run({planes, {rows.first + begin, end - begin}, columns});
    });
  } else if (columns.count / device::cpu::kColumnRun >= std::min(kManyParts, planes.count)) {
    device::cpu::share_out_columns(columns.count, work, [&](int64_t begin, int64_t end) {
      run({planes, rows, {begin, end - begin}});
    });
  } else {
    device::cpu::share_out(planes.count, work, [&](int64_t begin, int64_t end) {
      run({{planes.first + begin, end - begin}, rows, columns});
    });
  }
}

}  // namespace spillway::grid::cpu
