#pragma once

#include "engine/expression/node.h"
#include "engine/tiles/tiling.h"

namespace spillway::expression {

/// How a product is cut. The tiles, and with them the order of each sum, never depend on the budget.
struct ProductCut {
  ProductCut(const Evaluation& evaluation, const Shape& shape, int64_t inner, ElementType type);

  Shape tile;  ///< Of the result.
  tiles::Tiling depth;

  int64_t tiles_in_band;  ///< How many of a factor are filled side by side.
  /// The second factor fits beside two rows of tiles of the first and two of the result, so nothing need spill.
  bool is_roomy;
  Shape block;  ///< The part of the result that stays in memory while the factors stream past it.
};

}  // namespace spillway::expression
