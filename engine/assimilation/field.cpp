#include "engine/assimilation/field.h"

namespace spillway::assimilation {

/// Each member's part of a box is a read of its own, so a box is a few tiles. More values at a point would spare work,
/// but make those reads short.
Shape Field::cell(int64_t tile_elements, Shape unit) const {
  constexpr int64_t kTiles = 4;
  constexpr int64_t kValuesAtPoint = 4;
  unit.resize(shape.size(), 1);
  unit[0] = shape[0];
  for (size_t axis = first_placed_axis; axis-- > 1;) {
    const int64_t values = element_count(std::span(unit).subspan(1, first_placed_axis - 1));
    unit[axis] = std::min(shape[axis], unit[axis] * std::max<int64_t>(1, kValuesAtPoint / values));
  }
  return grown_cell(unit, shape, kTiles * tile_elements);
}

}  // namespace spillway::assimilation
