#pragma once

#include "engine/nn/tape.h"

namespace spillway {

/// x Wᵀ + b, where `weight` has a row for each output, as in PyTorch, and `bias` is one row.
Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter& bias);

}  // namespace spillway
