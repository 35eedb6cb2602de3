#pragma once

#include "engine/core/random.h"
#include "engine/nn/tape/tape.h"
#include "engine/tiles/foreign_task.h"

namespace spillway::nn {

Variable relu(Tape& tape, const Variable& x);

/// The exact form, which is PyTorch's default.
Variable gelu(Tape& tape, const Variable& x);

/// The approximation that GPT-2 uses.
Variable gelu_tanh(Tape& tape, const Variable& x);
Variable silu(Tape& tape, const Variable& x);
Variable sigmoid(Tape& tape, const Variable& x);

/// `value` gets the outputs and the inputs; `gradient` gets the inputs' gradient, the inputs and the outputs' gradient.
Variable foreign_activation(Tape& tape, const Variable& given, const tiles::ForeignKernelPtr& value,
                            tiles::ForeignKernelPtr gradient);

/// silu(gate) times x.
Variable swiglu(Tape& tape, const Variable& gate, const Variable& x);

/// Lets go of the value of `y`, which `swiglu` made, and computes it again for the backward steps of the operations
/// that have used it. No later operation may use it.
void recompute_swiglu(Tape& tape, const Variable& gate, const Variable& x, const Variable& y);

/// The sum is in bf16 only if both terms are.
Variable add(Tape& tape, const Variable& a, const Variable& b);

/// The same numbers, with their columns cut or their rows kept in another way.
Variable recut(Tape& tape, const Variable& x, const tiles::Tiling& columns, tiles::Storage storage);

/// Zeroes the share `rate` of the values and scales up the others; in inference it does nothing.
Variable dropout(Tape& tape, const Variable& x, float rate, RandomStream random);

}  // namespace spillway::nn
