#pragma once

#include "engine/expression/node.h"

namespace spillway::expression {

/// A factor of a product in square tiles, which are filled a band at a time so that a file is read in long runs. A
/// transposed one is kept as it is stored. Boxes are of the factor as it is used, and made of whole tiles.
class TiledFactor {
 public:
  TiledFactor(Evaluation& evaluation, const NodePtr& factor, const Shape& tile, ElementType type,
              int64_t tiles_in_band);

  /// Fills each band whose first tile is in `box`. Call it when the tiles of `box` are first needed, which for no other
  /// tile of a band may be sooner than for its first.
  void fill_bands_from(const Box& box);
  void release(const Box& box) { tiles_.release(as_stored(box)); }

  const Piece& at(const Box& tile) { return tiles_.at(as_stored(tile)); }
  device::MatmulOperand layout(const Piece& tile) const {
    return {.stride = tile.box()[1].count, .transposed = transposed_, .type = tile.type()};
  }

 private:
  Box as_stored(const Box& box) const { return transposed_ ? Box{box[1], box[0]} : box; }

  Evaluation& evaluation_;
  bool transposed_;
  NodePtr node_;
  Shape band_;
  Shape cell_;
  PieceGrid tiles_;
};

}  // namespace spillway::expression
