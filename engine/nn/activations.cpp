#include "engine/nn/activations.h"

#include "engine/array/kernel_task.h"
#include "engine/array/operations.h"
#include "engine/nn/activation_kernels.h"

namespace spillway {
namespace {

template <class Function>
Variable activate(Tape& tape, const Variable& x) {
  Variable y = tape.result(x.value->like(), x.gradient != nullptr);
  Matrix& out = *y.value;
  out.for_each_tile([&](TileIndex at) {
    submit_kernel<Activate<Function>>(out.queue(), out.extent(at), NoSettings(), x.value->read(at), out.overwrite(at));
  });
  if (!y.gradient) return y;
  tape.record([saved = Function::kSlopeFromOutput ? y.value : x.value, dy = y.gradient, dx = x.gradient] {
    dx->for_each_tile([&](TileIndex at) {
      const bool accumulate = dx->has(at);
      submit_kernel<AddActivationGradient<Function>>(dx->queue(), dx->extent(at), accumulate, saved->read(at),
                                                     dy->read(at), dx->contribute(at));
    });
  });
  return y;
}

void add_dropped(const Matrix& in, Matrix& out, float rate, RandomStream random) {
  out.for_each_tile([&](TileIndex at) {
    const Dropout::Settings settings{random, global_index(out, at), rate, 1 / (1 - rate), out.has(at)};
    submit_kernel<Dropout>(out.queue(), out.extent(at), settings, in.read(at), out.contribute(at));
  });
}

}  // namespace

Variable relu(Tape& tape, const Variable& x) { return activate<Relu>(tape, x); }
Variable gelu(Tape& tape, const Variable& x) { return activate<Gelu>(tape, x); }
Variable tanh(Tape& tape, const Variable& x) { return activate<Tanh>(tape, x); }
Variable sigmoid(Tape& tape, const Variable& x) { return activate<Sigmoid>(tape, x); }

Variable dropout(Tape& tape, const Variable& x, float rate, RandomStream random) {
  if (!tape.is_training() || rate == 0) return x;
  Variable y = tape.result(x.value->like(), x.gradient != nullptr);
  add_dropped(*x.value, *y.value, rate, random);
  if (y.gradient)
    tape.record([dy = y.gradient, dx = x.gradient, rate, random] { add_dropped(*dy, *dx, rate, random); });
  return y;
}

}  // namespace spillway
