// What a kernel sees of a staggered grid (Arakawa's C grid) between a floor and a lid. A cell holds the values at its
// centre, and those on its lower faces. The columns are x. The rows are z and the planes y, unless a plane has only one
// row: then the planes are z, and nothing changes along y.
#pragma once

#include "engine/grid/window.h"

namespace spillway::grid {

inline constexpr int kAlongX = 0;
inline constexpr int kAlongY = 1;
inline constexpr int kAlongZ = 2;

/// The way from a cell to a neighbour.
struct Shift {
  int x = 0;
  int y = 0;
  int z = 0;

  SPILLWAY_HD Shift operator+(Shift other) const { return {x + other.x, y + other.y, z + other.z}; }
  SPILLWAY_HD Shift operator-(Shift other) const { return {x - other.x, y - other.y, z - other.z}; }
};

SPILLWAY_HD inline Shift along(int axis, int cells = 1) {
  return {axis == kAlongX ? cells : 0, axis == kAlongY ? cells : 0, axis == kAlongZ ? cells : 0};
}

/// Where the lines round one row lie. There are more than `kReach` levels.
template <class Real>
struct StaggeredLines {
  static constexpr int kReach = 3;

  SPILLWAY_HD StaggeredLines(const Window& window, int64_t plane, int64_t row) : stride(window.grid.line_stride) {
    const Grid& grid = window.grid;
    const bool is_flat = grid.rows.cells == 1;
    const int64_t levels = is_flat ? grid.planes.cells : grid.rows.cells;
    level = is_flat ? plane : row;
    const auto address = [&](int64_t index) { return reinterpret_cast<intptr_t>(window.plane<Real>(index)); };
    const auto offset_of = [&](int64_t z) {
      return is_flat ? (address(z) - address(plane)) / int64_t{sizeof(Real)} : z * grid.variables * stride;
    };
    device::unrolled<2 * kReach + 1>([&](int i) {
      planes[i] = window.plane<Real>(is_flat ? plane : plane + i - kReach);
      const int64_t z = level + i - kReach;
      centres[i] = grid.margin + offset_of(z < 0 ? -1 - z : z < levels ? z : 2 * levels - 1 - z);
      faces[i] = grid.margin + offset_of(z < 0 ? -z : z < levels ? z : z == levels ? z - 1 : 2 * levels - z);
      signs[i] = z < 0 || z > levels ? -1 : z > 0 && z < levels ? 1 : 0;
    });
  }

  device::Values<const Real*, 2 * kReach + 1> planes;
  device::Values<int64_t, 2 * kReach + 1> centres;
  device::Values<int64_t, 2 * kReach + 1> faces;
  device::Values<Real, 2 * kReach + 1> signs;
  int64_t stride;
  int64_t level;
};

template <class Real>
struct StaggeredCell {
  static constexpr int kReach = StaggeredLines<Real>::kReach;

  const StaggeredLines<Real>& lines;
  int64_t column;

  /// Cells beyond the floor and the lid mirror those within.
  SPILLWAY_HD Real operator()(int variable, Shift shift = {}) const {
    return at(variable, shift, lines.centres[kReach + shift.z]);
  }

  /// One component of a vector, whose three begin at `first`. The upward one is zero on the floor and on the lid,
  /// whatever finite number is stored there, and is reversed beyond them.
  SPILLWAY_HD Real component(int first, int axis, Shift shift = {}) const {
    if (axis != kAlongZ) return (*this)(first + axis, shift);
    return lines.signs[kReach + shift.z] * at(first + axis, shift, lines.faces[kReach + shift.z]);
  }

  /// Counted from the floor.
  SPILLWAY_HD int64_t level() const { return lines.level; }

 private:
  SPILLWAY_HD Real at(int variable, Shift shift, int64_t offset) const {
    return (lines.planes[kReach + shift.y] + (offset + variable * lines.stride + column))[shift.x];
  }
};

}  // namespace spillway::grid
