#pragma once

#include "engine/device/cpu/loops.h"
#include "engine/grid/window.h"

namespace spillway::grid {

/// One thread's part of a slab, or on a GPU all of it.
struct CellBlock {
  Range planes;
  Range rows;
  Range columns;
};

/// Calls `run(block)` on parts of `all`, where a cell costs as much as `cost` additions. Threads share the rows or
/// columns where there are enough, so that each reads what it wrote in the stage before.
template <class Run>
void share_cells(const CellBlock& all, int64_t cost, const Run& run) {
  constexpr int64_t kManyParts = 16;
  const int64_t work = all.planes.count * all.rows.count * all.columns.count * cost;
  const auto run_part = [&](Range CellBlock::*axis) {
    return [&, axis](int64_t begin, int64_t end) {
      CellBlock block = all;
      block.*axis = {(all.*axis).first + begin, end - begin};
      if (block.planes.count > 0 && block.rows.count > 0 && block.columns.count > 0) run(block);
    };
  };
  if (all.rows.count >= kManyParts) {
    device::cpu::share_out(all.rows.count, work, run_part(&CellBlock::rows));
  } else if (all.columns.count / device::cpu::kColumnRun >= std::min(kManyParts, all.planes.count)) {
    device::cpu::share_out_columns(all.columns.count, work, run_part(&CellBlock::columns));
  } else {
    device::cpu::share_out(all.planes.count, work, run_part(&CellBlock::planes));
  }
}

}  // namespace spillway::grid
