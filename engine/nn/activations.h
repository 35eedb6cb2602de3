#pragma once

#include "engine/core/random.h"
#include "engine/nn/tape.h"

namespace spillway {

Variable relu(Tape& tape, const Variable& x);

/// The exact form, which is PyTorch's default.
Variable gelu(Tape& tape, const Variable& x);

Variable tanh(Tape& tape, const Variable& x);
Variable sigmoid(Tape& tape, const Variable& x);

/// Zeroes the share `rate` of the values and scales up the others; in inference it does nothing.
Variable dropout(Tape& tape, const Variable& x, float rate, RandomStream random);

}  // namespace spillway
