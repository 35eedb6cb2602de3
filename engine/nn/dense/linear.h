#pragma once

#include "engine/nn/tape/tape.h"

namespace spillway::nn {

enum class WeightLayout : uint8_t {
  row_per_output,  ///< As in torch.nn.Linear.
  row_per_input,   ///< As in GPT-2.
};

/// x times the weights, plus `bias`, which is one row or null. Unless it `computes`, only the backward step is
/// wanted: the result stays unwritten, as does what `add`, `add_low_rank` and `dropout` make of it.
Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter* bias,
                WeightLayout layout = WeightLayout::row_per_output, bool computes = true);

}  // namespace spillway::nn
