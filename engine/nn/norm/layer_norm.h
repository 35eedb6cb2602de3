// These rescale each row. Their weights are single rows, cut as the columns of the input are.

#pragma once

#include "engine/nn/tape/tape.h"

namespace spillway::nn {

Variable layer_norm(Tape& tape, const Variable& x, Parameter& gain, Parameter& shift, float eps);
Variable rms_norm(Tape& tape, const Variable& x, Parameter& gain, float eps);

/// Rescales each head of a row by itself. `gain` is one tile, as wide as a head.
Variable rms_norm_of_heads(Tape& tape, const Variable& x, Parameter& gain, float eps);

}  // namespace spillway::nn
