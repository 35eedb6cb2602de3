// The CPU's loop for a `CornerStencil`. Going along the planes, each row of cells computes only the furthest line of
// corners that it reaches, and finds the others in a ring of lines that the planes before it have left.
#pragma once

#include "engine/device/cpu/loops.h"
#include "engine/grid/line_update.h"

namespace spillway::grid::cpu {

/// A row is worked on in runs of this many bytes, so that each loop over a run finds its lines in the first cache.
inline constexpr int64_t kCornerRunBytes = 2048;

/// The lines of corners that a run of cells reaches, each with room for a halo at both ends.
template <class Rule>
struct CornerLines {
  using Real = typename Rule::Real;
  static constexpr int kCount = 2 * Rule::kHalo;

  CornerLines(Real* ring, int64_t stride, int64_t plane) {
    for (int i = 0; i < kCount; ++i) lines[i] = ring + (plane + i) % kCount * stride;
  }

  SPILLWAY_HD Real* line(int plane_shift) const { return lines[plane_shift + Rule::kHalo - 1]; }

  device::Values<Real*, kCount> lines;
};

/// What a stencil sees as `corners` from the `i`th cell of a run.
template <class Rule>
struct SharedCorners {
  SPILLWAY_HD typename Rule::Real operator()(int column_shift, int plane_shift) const {
    return (lines.line(plane_shift) + i)[column_shift];
  }

  const CornerLines<Rule>& lines;
  int64_t i;
};

// GCC vectorises these loops only over local copies of their operands, of which it then loads just what is used. With
// `__restrict`, what a stencil reads from its tables is loaded before the loop, and not again after each store.

template <class Rule>
SPILLWAY_VECTOR_CLONES void compute_corners(const Rule& rule, const LineUpdate<Rule>& row, const Range columns,
                                            const int plane_shift, typename Rule::Real* __restrict corners) {
  const Rule stencil = rule;
  const LineUpdate<Rule> line = row;
  const auto compute = [&](int64_t i) { corners[i] = stencil.corner(line.cell(columns.first + i), 0, plane_shift); };
#pragma omp simd
  for (int64_t i = 0; i < columns.count; ++i) compute(i);
  for (int beyond = 1; beyond < Rule::kHalo; ++beyond) compute(-beyond);
  for (int beyond = 0; beyond < Rule::kHalo; ++beyond) compute(columns.count + beyond);
}

/// One variable at a time, since the lines and constants of them all would not fit in the registers.
template <class Rule, int kVariable>
SPILLWAY_VECTOR_CLONES bool compute_variable(const Rule& rule, const LineUpdate<Rule>& row, const Range columns,
                                             const CornerLines<Rule>& lines, typename Rule::Real* __restrict out) {
  const Rule stencil = rule;
  const LineUpdate<Rule> line = row;
  const CornerLines<Rule> corners = lines;
  return compute_watched<Rule>(columns.count, [&](int64_t i) {
    const auto value = stencil(line.cell(columns.first + i), SharedCorners<Rule>{corners, i})[kVariable];
    out[i] = value;
    return value;
  });
}

/// Unless `is_first`, the plane before has left its corners.
template <class Rule>
void update_run_from_corners(const Rule& stencil, const LineUpdate<Rule>& line, Range columns,
                             const CornerLines<Rule>& corners, bool is_first) {
  for (int shift = is_first ? 1 - Rule::kHalo : Rule::kHalo; shift <= Rule::kHalo; ++shift)
    compute_corners(stencil, line, columns, shift, corners.line(shift));
  const auto compute = [&]<int... kVariable>(std::integer_sequence<int, kVariable...>) {
    return (compute_variable<Rule, kVariable>(stencil, line, columns, corners, line.out(kVariable) + columns.first) +
            ...);
  };
  line.finish(columns, compute(std::make_integer_sequence<int, Rule::kVariables>()) > 0);
}

/// Asks for the first `bytes` of a range in the second cache, and returns the rest.
inline ConstBytes prefetch(ConstBytes range, size_t bytes) {
  bytes = std::min(bytes, range.size());
  for (size_t at = 0; at < bytes; at += Grid::kCacheLineBytes) __builtin_prefetch(&range[at], 0, 2);
  return range.subspan(bytes);
}

/// A relay brings one plane at a time, and keeps whole lines of corners in between.
template <class Rule>
void update_cells_from_kept_corners(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  using Real = typename Rule::Real;
  constexpr int64_t kMostCells = kCornerRunBytes / sizeof(Real);
  const Grid& grid = update.previous.grid;
  CornerMemory& memory = *update.corners;
  Real* const ring = reinterpret_cast<Real*>(memory.lines) + grid.margin;
  const size_t ahead_of_run = round_up(memory.ahead[0].size() * kMostCells / grid.columns.cells, Grid::kCacheLineBytes);
  for (int64_t plane = block.planes.first; plane < block.planes.end(); ++plane) {
    const LineUpdate<Rule> line(update, plane, 0);
    for (int64_t column = block.columns.first; column < block.columns.end(); column += kMostCells) {
      for (ConstBytes& ahead : memory.ahead) ahead = prefetch(ahead, ahead_of_run);
      update_run_from_corners(stencil, line, block.columns.overlap({column, kMostCells}),
                              {ring + column, grid.line_stride, plane}, memory.ready_for != plane);
    }
    memory.ready_for = plane + 1;
  }
}

template <class Rule>
void update_cells_from_corners(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  if (update.corners) return update_cells_from_kept_corners(stencil, update, block);

  using Real = typename Rule::Real;
  constexpr int64_t kMostCells = kCornerRunBytes / sizeof(Real);
  constexpr int64_t kMargin = Grid::kCacheLineBytes / sizeof(Real);
  constexpr int64_t kStride = kMostCells + kMargin;
  alignas(Grid::kCacheLineBytes) std::array<Real, kMargin + CornerLines<Rule>::kCount * kStride> ring;
  for (int64_t row = block.rows.first; row < block.rows.end(); ++row) {
    for (int64_t column = block.columns.first; column < block.columns.end(); column += kMostCells) {
      for (int64_t plane = block.planes.first; plane < block.planes.end(); ++plane) {
        update_run_from_corners(stencil, {update, plane, row}, block.columns.overlap({column, kMostCells}),
                                {ring.data() + kMargin, kStride, plane}, plane == block.planes.first);
      }
    }
  }
}

}  // namespace spillway::grid::cpu
