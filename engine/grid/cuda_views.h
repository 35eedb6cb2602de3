// The cells and faces that stencils see on the GPU. All of this is inlined, so a constant shift leaves only a register
// or one load, and loads that several cells ask for are merged.
#pragma once

#include <cstring>

#include "engine/grid/grid.h"

namespace spillway::grid::cuda {

/// `values[index]`. An index that is known only at run time would move the array from registers to local memory.
template <class T, int kCount>
SPILLWAY_HD T pick(const device::Values<T, kCount> values, int index) {
  T picked = values[0];
  device::unrolled<kCount>([&](int i) {
    const T candidate = values[i];
    picked = index == i ? candidate : picked;
  });
  return picked;
}

/// Cells along a row that move in one access.
template <class Real, int kWidth>
struct alignas(kWidth * sizeof(Real)) Pack {
  device::Values<Real, kWidth> cells;
};

/// One cell of a pack of 16 bytes. The compiler merges loads of one wide integer, where it would split those of a
/// `Pack`.
template <class Real>
SPILLWAY_HD Real load_from_pack(const Real* first, int place) {
  const auto bits = static_cast<BitsOf<Real>>(*reinterpret_cast<const __uint128_t*>(first) >> place * 8 * sizeof(Real));
  Real cell;
  std::memcpy(&cell, &bits, sizeof(Real));
  return cell;
}

/// What a thread knows of the previous stage round its own cells, which lie side by side in one row. A user's rule
/// names this type by its number and its halo alone, so `width` and `held_variables` are constants only once inlined.
template <class Real, int kHalo>
struct Neighbourhood {
  static constexpr int kSpan = 2 * kHalo + 1;
  /// With a longer halo, the values that cells side by side have in common could outnumber the registers.
  static constexpr int kMostWidth = kHalo == 1 ? 16 / sizeof(Real) : 1;
  static constexpr int kMostHeldBytes = 200;
  static constexpr int kMostHeld = kMostHeldBytes / (kSpan * kMostWidth * sizeof(Real));

  /// At the first of the thread's columns.
  SPILLWAY_HD const Real* line(int variable, int row_shift, int plane_shift) const {
    return pick(planes, kHalo + plane_shift) + variable * stride + pick(rows, kHalo + row_shift);
  }

  SPILLWAY_HD Real load_own(const Real* own, int place) const { return width == 1 ? *own : load_from_pack(own, place); }

  /// `place` counts columns from the thread's first.
  SPILLWAY_HD Real at(int variable, int place, int row_shift, int plane_shift) const {
    if (place < 0 || place >= width) return line(variable, row_shift, plane_shift)[place];
    if (row_shift != 0 || variable >= held_variables) return load_own(line(variable, row_shift, plane_shift), place);
    Real value = 0;
    device::unrolled<kMostHeld>([&](int v) {
      if (v == variable && v < held_variables) value = pick(held[v], (kHalo + plane_shift) * kMostWidth + place);
    });
    return value;
  }

  int width;
  int held_variables;  ///< So many of the first.
  /// The thread's own cells in each of `planes`.
  device::Values<device::Values<Real, kSpan * kMostWidth>, kMostHeld> held;
  device::Values<const Real*, kSpan> planes;
  device::Values<int, kSpan> rows;  ///< From the start of a plane to the thread's first column.
  const Real* start;                ///< The thread's first cell at the start of the step.
  unsigned mirrored_rows;           ///< A bit for each of `rows`; the next has one for each of `planes`.
  unsigned mirrored_planes;
  int stride;
  int column;
  int row;
  int64_t plane;
};

/// Like `CellView`.
template <class Real, int kHalo>
struct Cell {
  const Neighbourhood<Real, kHalo>& around;
  int place;

  SPILLWAY_HD Real operator()(int variable, int64_t column_shift = 0, int row_shift = 0, int plane_shift = 0) const {
    return around.at(variable, place + static_cast<int>(column_shift), row_shift, plane_shift);
  }
  SPILLWAY_HD Real start(int variable) const { return around.load_own(around.start + variable * around.stride, place); }
  SPILLWAY_HD int64_t column() const { return around.column + place; }
  SPILLWAY_HD int64_t row() const { return around.row; }
  SPILLWAY_HD int64_t plane() const { return around.plane; }
};

/// Like `FaceView`: the lower (`side` 0) or upper (1) face of a thread's first cell.
template <class Real, int kHalo, Axis kAxis>
struct Face {
  const Grid& grid;
  const Neighbourhood<Real, kHalo>& around;
  int side;

  SPILLWAY_HD Real operator()(int variable, int cell) const {
    const auto along = [&](Axis axis) { return axis == kAxis ? cell + side : 0; };
    return around.at(variable, along(Axis::columns), along(Axis::rows), along(Axis::planes));
  }
  SPILLWAY_HD Real mirror_sign(int cell) const {
    if constexpr (kAxis != Axis::columns)
      return (kAxis == Axis::rows ? around.mirrored_rows : around.mirrored_planes) >> (kHalo + cell + side) & 1 ? -1
                                                                                                                : 1;
    const int column = around.column + cell + side;
    return grid.columns.boundary == Boundary::wall && (column < 0 || column >= grid.columns.cells) ? -1 : 1;
  }
  SPILLWAY_HD int64_t half_row() const { return 2 * around.row + (kAxis == Axis::rows ? 2 * side : 1); }
  SPILLWAY_HD int64_t half_plane() const { return 2 * around.plane + (kAxis == Axis::planes ? 2 * side : 1); }
};

}  // namespace spillway::grid::cuda
