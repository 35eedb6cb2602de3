#pragma once

#include "engine/nn/tape/tape.h"

namespace spillway::nn {

enum class WeightLayout : uint8_t {
  row_per_output,  ///< As in torch.nn.Linear.
  row_per_input,   ///< As in GPT-2.
};

struct LinearForm {
  WeightLayout layout = WeightLayout::row_per_output;
  /// Otherwise only the backward step is wanted: the result stays unwritten, as does what `add`, `add_low_rank` and
  /// `dropout` make of it.
  bool computes = true;
  /// For a layer with a bias. It may name an activation, which then takes no pass of its own.
  device::Epilogue epilogue = device::Epilogue::bias;
};

/// x times the weights, plus `bias`, which is one row or null.
Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter* bias, LinearForm form = {});

}  // namespace spillway::nn
