#pragma once

#include "engine/nn/tape/tape.h"
#include "engine/tiles/products.h"

namespace spillway::nn {

/// One tile of a matrix of weights, ready for products. Weights that stay in their file are unpacked for as long as it
/// lives.
class WeightFactor {
 public:
  WeightFactor(const Parameter& weights, tiles::TileIndex at) : weights_(weights.value), at_(at) {
    if (weights.stored) unpacked_ = weights.stored->unpack(at, tiles::storage_for(weights_.queue().precision()));
  }

  /// Adds `left` times the weights to a tile of `sum`, which counts as zero if it is unwritten.
  void multiply(const char* name, const tiles::Factor& left, bool transposed, tiles::Matrix& sum, tiles::TileIndex at,
                const tiles::Ending& ending = {}) const {
    tiles::add_product(
        name, left,
        unpacked_ ? tiles::Factor{*unpacked_, {0, 0}, transposed} : tiles::Factor{weights_, at_, transposed}, sum, at,
        ending);
  }

 private:
  const tiles::Matrix& weights_;
  tiles::TileIndex at_;
  std::optional<tiles::Matrix> unpacked_;
};

}  // namespace spillway::nn
