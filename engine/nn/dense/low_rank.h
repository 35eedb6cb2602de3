#pragma once

#include "engine/nn/tape/tape.h"

namespace spillway::nn {

/// A trained change to a linear layer's weights, as in LoRA: `scale` times `up` times `down`.
struct LowRank {
  Parameter& down;  ///< A row for each of the rank, and a column for each input. peft calls it A.
  Parameter& up;    ///< A row for each output: B.
  float scale;
};

/// Adds the change's share to `y`, the layer's outputs for `x`. It does so in place, so nothing may have used `y` yet.
Variable add_low_rank(Tape& tape, const Variable& x, const LowRank& change, Variable y);

/// The tile `at` of the layer's weights with the change added. They have a row for each input if they are `transposed`.
tiles::Matrix merge_low_rank(const LowRank& change, bool transposed, tiles::TileIndex at, device::Extent extent,
                             schedule::Operand<const float> weights);

}  // namespace spillway::nn
