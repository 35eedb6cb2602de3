// The cells and faces that stencils see on the CPU. Those of the GPU, in cuda_views.h, have the same members.
#pragma once

#include "engine/grid/window.h"

namespace spillway::grid {

/// Where the lines round one row lie. Boundaries are resolved here, once for all columns.
template <class Real, int kHalo>
struct Surroundings {
  SPILLWAY_HD Surroundings(const Window& window, int64_t plane_index, int64_t row_index)
      : stride(window.grid.line_stride), plane(plane_index), row(row_index) {
    device::unrolled<2 * kHalo + 1>([&](int i) {
      planes[i] = window.plane<Real>(plane + i - kHalo);
      rows[i] = window.grid.line_offset_from(window.first_row, window.grid.rows.resolve(row + i - kHalo).index);
    });
  }

  SPILLWAY_HD const Real* line(int row_shift, int plane_shift) const {
    return planes[kHalo + plane_shift] + rows[kHalo + row_shift];
  }

  device::Values<const Real*, 2 * kHalo + 1> planes;
  device::Values<int64_t, 2 * kHalo + 1> rows;
  int64_t stride;
  int64_t plane;
  int64_t row;
};

template <class Real, int kHalo>
struct CellView {
  const Surroundings<Real, kHalo>& around;
  const Real* start_line;
  int64_t index;  ///< Along the row.

  /// A variable of the previous stage, here or at a neighbour.
  SPILLWAY_HD Real operator()(int variable, int64_t column_shift = 0, int row_shift = 0, int plane_shift = 0) const {
    // Added last, a constant shift becomes part of the address, and takes no register.
    return (around.line(row_shift, plane_shift) + (variable * around.stride + index))[column_shift];
  }
  /// A variable here at the start of the step.
  SPILLWAY_HD Real start(int variable) const { return start_line[variable * around.stride + index]; }
  SPILLWAY_HD int64_t column() const { return index; }
  SPILLWAY_HD int64_t row() const { return around.row; }
  SPILLWAY_HD int64_t plane() const { return around.plane; }
};

/// The faces across `kAxis` on the lower (`side` 0) or upper (1) side of a row's cells.
template <class Real, int kHalo, Axis kAxis>
struct FaceLine {
  SPILLWAY_HD FaceLine(const Grid& grid, const Surroundings<Real, kHalo>& around, int side)
      : stride(around.stride),
        walled_columns(grid.columns.boundary == Boundary::wall ? grid.columns.cells : 0),
        half_row(2 * around.row + (kAxis == Axis::rows ? 2 * side : 1)),
        half_plane(2 * around.plane + (kAxis == Axis::planes ? 2 * side : 1)) {
    device::unrolled<2 * kHalo>([&](int i) {
      const int shift = i - kHalo + side;
      lines[i] = around.line(kAxis == Axis::rows ? shift : 0, kAxis == Axis::planes ? shift : 0);
      const GridAxis& axis = kAxis == Axis::rows ? grid.rows : grid.planes;
      signs[i] = axis.resolve((kAxis == Axis::rows ? around.row : around.plane) + shift).mirrored ? -1 : 1;
    });
  }

  device::Values<const Real*, 2 * kHalo> lines;
  device::Values<Real, 2 * kHalo> signs;
  int64_t stride;
  int64_t walled_columns;
  int64_t half_row;
  int64_t half_plane;
};

/// A face between two cells. Along its axis, cell -1 lies just before it and cell 0 just after.
template <class Real, int kHalo, Axis kAxis>
struct FaceView {
  const FaceLine<Real, kHalo, kAxis>& line;
  int64_t column;

  SPILLWAY_HD Real operator()(int variable, int cell) const {
    if constexpr (kAxis == Axis::columns) return (line.lines[0] + (variable * line.stride + column))[cell];
    return line.lines[kHalo + cell][variable * line.stride + column];
  }
  /// -1 for a cell beyond a wall, where the velocity across that wall is reversed; otherwise 1.
  SPILLWAY_HD Real mirror_sign(int cell) const {
    if constexpr (kAxis != Axis::columns) return line.signs[kHalo + cell];
    return line.walled_columns > 0 && (column + cell < 0 || column + cell >= line.walled_columns) ? -1 : 1;
  }
  /// Its place in half cells from the grid's lower edge: odd at the centres of cells.
  SPILLWAY_HD int64_t half_row() const { return line.half_row; }
  SPILLWAY_HD int64_t half_plane() const { return line.half_plane; }
};

}  // namespace spillway::grid
