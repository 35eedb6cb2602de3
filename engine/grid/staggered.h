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

/// Where the lines round one row lie. There are more than `kReach` levels, and a row has less than 2 GiB.
template <class Real>
struct StaggeredLines {
  static constexpr int kReach = 3;

  /// A GPU does this for every cell, though only as far as a kernel looks, so it counts in 32 bits where it can.
  SPILLWAY_HD StaggeredLines(const Window& window, int64_t plane, int64_t row)
      : stride(static_cast<int>(window.grid.line_stride)) {
    const Grid& grid = window.grid;
    const bool is_flat = grid.rows.cells == 1;
    const auto levels = static_cast<int>(is_flat ? grid.planes.cells : grid.rows.cells);
    level = static_cast<int>(is_flat ? plane : row);
    const auto line_of = [&](int64_t index) { return window.plane<Real>(index) + grid.margin; };
    const auto lay_out = [&](const auto& offset_of) {
      device::unrolled<2 * kReach + 1>([&](int i) {
        centres[i] = offset_of(i == kReach ? level : mirrored_centre(level + i - kReach, levels));
        faces[i] = offset_of(i == kReach ? level : mirrored_face(level + i - kReach, levels));
      });
    };
    const Real* const own =
        reinterpret_cast<const Real*>(window.slab) + (plane - window.planes.first) * grid.plane_stride + grid.margin;
    if (is_flat) {
      device::unrolled<2 * kReach + 1>([&](int i) { planes[i] = own; });
      lay_out([&](int z) { return reinterpret_cast<intptr_t>(line_of(z)) - reinterpret_cast<intptr_t>(own); });
    } else {
      device::unrolled<2 * kReach + 1>([&](int i) { planes[i] = i == kReach ? own : line_of(plane + i - kReach); });
      lay_out([row_bytes = grid.variables * stride * int{sizeof(Real)}](int z) { return int64_t{z} * row_bytes; });
    }
    device::unrolled<2 * kReach + 1>([&](int i) { signs[i] = sign_of_face(level + i - kReach, levels); });
  }

  SPILLWAY_HD static int mirrored_centre(int z, int levels) {
    return z < 0 ? -1 - z : z < levels ? z : 2 * levels - 1 - z;
  }
  /// The lid's own face is not stored, so any will do for it.
  SPILLWAY_HD static int mirrored_face(int z, int levels) {
    return z < 0 ? -z : z < levels ? z : z == levels ? z - 1 : 2 * levels - z;
  }
  SPILLWAY_HD static Real sign_of_face(int z, int levels) {
    return z < 0 || z > levels ? -1 : z > 0 && z < levels ? 1 : 0;
  }

  device::Values<const Real*, 2 * kReach + 1> planes;
  device::Values<int64_t, 2 * kReach + 1> centres;  ///< In bytes, as are the next.
  device::Values<int64_t, 2 * kReach + 1> faces;
  device::Values<Real, 2 * kReach + 1> signs;
  int stride;
  int level;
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
  SPILLWAY_HD int level() const { return lines.level; }

 private:
  SPILLWAY_HD Real at(int variable, Shift shift, int64_t offset) const {
    const auto* const line = reinterpret_cast<const char*>(lines.planes[kReach + shift.y] + column) + offset;
    return (reinterpret_cast<const Real*>(line) + variable * lines.stride)[shift.x];
  }
};

}  // namespace spillway::grid
