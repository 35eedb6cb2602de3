#pragma once

#include <functional>

#include "engine/assimilation/localization.h"
#include "engine/expression/piece.h"

namespace spillway::assimilation {

/// How one variable of an ensemble lies in space. Tasks refer to it.
struct Field {
  /// The boxes in which it is analysed, which have all members and are multiples of `unit`, if there is one.
  Shape cell(int64_t tile_elements, Shape unit = {}) const;

  Shape shape;                            ///< The members come first.
  std::vector<size_t> interpolated_axes;  ///< Those of `Observation::position`. Any other has one place.
  /// The place of an element follows from its axes from this one on. Elements that differ only along earlier ones share
  /// the work of their analysis.
  size_t first_placed_axis = 1;
  std::function<Place(const Shape& index)> place_of;
};

/// Gives a box of a field, in float or in double.
using FieldReader = std::function<expression::Piece(const Box&)>;

}  // namespace spillway::assimilation
