#pragma once

#include "engine/nn/tape/tape.h"

namespace spillway::nn {

/// One tile of a matrix of weights, ready for products. Weights that stay in their file are unpacked for as long as it
/// lives.
class WeightFactor {
 public:
  WeightFactor(const Parameter& weights, tiles::TileIndex at) {
    if (!weights.stored) {
      operand_ = weights.value.read(at);
    } else if (weights.stored->suits_products()) {
      copy_ = weights.stored->copy_of(at);
      operand_ = copy_.read<float>(weights.value.extent(at).columns);
    } else {
      operand_ = floats_.emplace(weights.stored->widen(at)).read({0, 0});
    }
  }

  /// Adds `left` times the weights to a tile of `sum`, which counts as zero if it is unwritten.
  void multiply(const char* name, const tiles::Factor& left, bool transposed, tiles::Matrix& sum,
                tiles::TileIndex at) const {
    device::MatmulShape shape =
        tiles::shape_of_product(left, {.stride = operand_.stride, .transposed = transposed}, sum, at);
    shape.b_is_bf16 = static_cast<bool>(copy_);
    tiles::submit_product(sum.queue(), name, shape, left.matrix.read(left.at), operand_, sum.contribute(at));
  }

 private:
  std::optional<tiles::Matrix> floats_;
  schedule::Tile copy_;
  schedule::Operand<const float> operand_{};
};

}  // namespace spillway::nn
