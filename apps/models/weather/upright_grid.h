// How the atmospheres lie on a grid. The columns are x. In 3D the rows are z and the planes y, and in 2D the planes are
// z.
#pragma once

#include "apps/models/weather/direction.h"
#include "apps/models/weather/model.h"

namespace spillway::models {

/// It is periodic at the sides, with walls above and below.
struct UprightGrid {
  grid::Grid grid(int variables, int halo, ElementType type) const {
    const grid::GridAxis up{z.cells, grid::Boundary::wall};
    return is_3d ? grid::Grid({x.cells}, up, {y.cells}, variables, halo, type)
                 : grid::Grid({x.cells}, {}, up, variables, halo, type);
  }

  std::vector<ModelFacts::Dimension> dimensions() const {
    const auto along = [](grid::Axis axis, const char* name, const Direction& direction) {
      return metre_dimension(axis, name, direction.cells, direction.spacing, direction.first_edge);
    };
    if (!is_3d) return {along(grid::Axis::planes, "z", z), along(grid::Axis::columns, "x", x)};
    return {along(grid::Axis::rows, "z", z), along(grid::Axis::planes, "y", y), along(grid::Axis::columns, "x", x)};
  }

  bool is_3d;
  Direction x;
  Direction y;
  Direction z;
};

}  // namespace spillway::models
