#pragma once

#include "engine/core/registry.h"
#include "engine/nn/dense/activation_kernels.h"
#include "engine/nn/tape/tape.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::nn {

/// Records the backward step of `y`, which is a function of `x`. `Function` has the members of `Relu` in
/// activation_kernels.h.
template <class Function>
void record_activation(Tape& tape, const Variable& x, const Variable& y) {
  if (!y.gradient) return;
  tape.record([saved = Function::kSlopeFromOutput ? y.value : x.value, dy = y.gradient, dx = x.gradient] {
    dx->for_each_tile([&](tiles::TileIndex at) {
      tiles::submit_kernel<AddActivationGradient<Function>>(dx->queue(), dx->extent(at), device::NoSettings(),
                                                            saved->read(at), dy->read(at), dx->add_to(at));
    });
  });
}

template <class Function>
Variable activate(Tape& tape, const Variable& x) {
  Variable y = tape.result(x.value->like(), x.gradient != nullptr);
  tiles::Matrix& out = *y.value;
  out.for_each_tile([&](tiles::TileIndex at) {
    tiles::submit_kernel<Activate<Function>>(out.queue(), out.extent(at), device::NoSettings(), x.value->read(at),
                                             out.overwrite(at));
  });
  record_activation<Function>(tape, x, y);
  return y;
}

/// A function of each value by itself. With a `Registered<Activation>` it is a layer wherever layers are named.
struct Activation {
  template <class Function>
  static Activation of() {
    return {Function::kName, activate<Function>};
  }

  std::string name;
  Variable (*apply)(Tape&, const Variable&);
};

}  // namespace spillway::nn
