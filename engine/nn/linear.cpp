#include "engine/nn/linear.h"

#include "engine/array/kernel_task.h"
#include "engine/array/operations.h"

namespace spillway {
namespace {

// Both directions visit each weight tile once, and use it for the whole batch.

Matrix forward(const Matrix& x, const Matrix& weight, const Matrix& bias) {
  Matrix y(x.queue(), x.rows(), weight.rows());
  weight.for_each_tile([&](TileIndex at) {
    for (int64_t band = 0; band < x.rows().count(); ++band) {
      const TileIndex out{band, at.row};
      add_product("linear", {x, {band, at.column}}, {weight, at, true}, y, out);
      if (at.column + 1 < weight.columns().count()) continue;
      submit_kernel<AddTo>(y.queue(), y.extent(out), NoSettings(), bias.read({0, at.row}).broadcast(), y.update(out));
    }
  });
  return y;
}

void backward_to_bias(const Tape& tape, const Matrix& dy, Parameter& bias) {
  --bias.pending_uses;
  bias.value.for_each_tile([&](TileIndex at) {
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const bool accumulate = bias.gradient.has(at);
      submit_kernel<SumColumns>(dy.queue(), dy.extent({band, at.column}), accumulate, dy.read({band, at.column}),
                                bias.gradient.contribute(at));
    }
    tape.contributed(bias, at);
  });
}

void backward_through_weight(const Tape& tape, const Variable& x, const Matrix& dy, Parameter& weight) {
  --weight.pending_uses;
  weight.value.for_each_tile([&](TileIndex at) {
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const TileIndex in{band, at.column};
      const TileIndex out{band, at.row};
      if (x.gradient) add_product("linear: input gradient", {dy, out}, {weight.value, at}, *x.gradient, in);
      add_product("linear: weight gradient", {dy, out, true}, {*x.value, in}, weight.gradient, at);
    }
    tape.contributed(weight, at);
  });
}

}  // namespace

Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter& bias) {
  Variable y = tape.result(forward(*x.value, weight.value, bias.value), true);
  if (!y.gradient) return y;
  ++weight.pending_uses;
  ++bias.pending_uses;
  tape.record([&tape, x, dy = y.gradient, &weight, &bias] {
    backward_to_bias(tape, *dy, bias);
    backward_through_weight(tape, x, *dy, weight);
  });
  return y;
}

}  // namespace spillway
