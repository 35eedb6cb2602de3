// A grid is a stack of planes. A plane is rows of columns, and a row is one line of numbers for each variable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "engine/core/element_type.h"
#include "engine/core/units.h"
#include "engine/device/values.h"

namespace spillway::grid {

inline constexpr int kMostHalo = 4;

enum class Axis : uint8_t { columns, rows, planes };

enum class Boundary : uint8_t {
  periodic,
  wall,  ///< Cells beyond it mirror those within.
};

struct GridAxis {
  int64_t cells = 1;
  Boundary boundary = Boundary::periodic;

  struct Source {
    int64_t index;
    bool mirrored;
  };

  /// The cell that `index` stands for, which may lie beyond an end.
  SPILLWAY_HD Source resolve(int64_t index) const {
    bool mirrored = false;
    while (index < 0 || index >= cells) {
      if (boundary == Boundary::periodic) {
        index += index < 0 ? cells : -cells;
      } else {
        index = index < 0 ? -1 - index : 2 * cells - 1 - index;
        mirrored = !mirrored;
      }
    }
    return {index, mirrored};
  }
};

/// Each line has `halo` ghost cells at both ends, so that loops along it need no conditions.
struct Grid {
  /// `number_type` is `f32` or `f64`.
  Grid(GridAxis column_axis, GridAxis row_axis, GridAxis plane_axis, int variable_count, int halo_cells,
       ElementType number_type)
      : columns(column_axis),
        rows(row_axis),
        planes(plane_axis),
        variables(variable_count),
        halo(halo_cells),
        type(number_type),
        margin(static_cast<int64_t>(kCacheLineBytes / size_of(type))),
        line_stride(round_up<int64_t>(columns.cells + 2 * halo, margin)),
        plane_stride(margin + rows.cells * variables * line_stride) {}

  /// The same cells, with another number of variables.
  Grid holding(int variable_count) const { return {columns, rows, planes, variable_count, halo, type}; }

  int64_t cells() const { return columns.cells * rows.cells * planes.cells; }
  size_t plane_bytes() const { return plane_stride * size_of(type); }
  /// Without ghost cells and padding.
  size_t packed_plane_bytes() const { return columns.cells * rows.cells * variables * size_of(type); }
  size_t bytes() const { return planes.cells * plane_bytes(); }

  /// Numbers from the start of a plane to column 0 of a line.
  SPILLWAY_HD int64_t line_offset(int64_t row, int variable = 0) const {
    return margin + (row * variables + variable) * line_stride;
  }

  /// The same for a plane that holds only some rows: those from `first_row` on, perhaps round the end.
  SPILLWAY_HD int64_t line_offset_from(int64_t first_row, int64_t row) const {
    return line_offset(row - first_row + (row < first_row ? rows.cells : 0));
  }

  /// Sets the ghost cells of one line that stand for the columns from `begin` to before `end`.
  template <class Real>
  SPILLWAY_HD void fill_ghosts(Real* line, int64_t begin, int64_t end) const {
    if (begin >= halo && end <= columns.cells - halo) return;
    if (end - begin == columns.cells && end >= halo && columns.boundary == Boundary::periodic) {
      device::unrolled<kMostHalo>([&](int i) {
        if (i >= halo) return;
        line[-1 - i] = line[end - 1 - i];
        line[end + i] = line[i];
      });
      return;
    }
    for (int64_t ghost = -halo; ghost < columns.cells + halo; ghost = ghost == -1 ? columns.cells : ghost + 1) {
      const int64_t source = columns.resolve(ghost).index;
      if (source >= begin && source < end) line[ghost] = line[source];
    }
  }

  static constexpr size_t kCacheLineBytes = 64;

  GridAxis columns;
  GridAxis rows;
  GridAxis planes;
  int variables;
  int halo;
  ElementType type;
  int64_t margin;  ///< Before the first line, so that column 0 of every line starts a cache line.
  int64_t line_stride;
  int64_t plane_stride;
};

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

/// Calls `visitor` with a float or a double.
template <class Visitor>
auto visit_real(ElementType type, Visitor&& visitor) {
  return type == ElementType::f64 ? visitor(double{}) : visitor(float{});
}

}  // namespace spillway::grid
