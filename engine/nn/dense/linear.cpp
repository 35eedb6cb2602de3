#include "engine/nn/dense/linear.h"

#include "engine/nn/tape/weight_factor.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {
namespace {

// Both directions visit each weight tile once, and use it for the whole batch.

/// A tile of weights, and the tiles of features that it joins.
struct WeightTile {
  WeightTile(tiles::TileIndex place, bool by_input)
      : at(place), in(by_input ? at.row : at.column), out(by_input ? at.column : at.row) {}

  tiles::TileIndex at;
  int64_t in;
  int64_t out;
};

void multiply(const tiles::Matrix& x, const Parameter& weight, const Parameter* bias, bool by_input, tiles::Matrix& y) {
  weight.value.for_each_tile([&](tiles::TileIndex at) {
    const WeightTile tile(at, by_input);
    const WeightFactor factor(weight, at);
    for (int64_t band = 0; band < x.rows().count(); ++band) {
      const tiles::TileIndex out{band, tile.out};
      factor.multiply("linear", {x, {band, tile.in}}, !by_input, y, out);
      if (!bias || tile.in + 1 < x.columns().count()) continue;
      tiles::submit_kernel<tiles::AddTo>(y.queue(), y.extent(out), true, bias->value.read({0, tile.out}).broadcast(),
                                         y.update(out));
    }
  });
}

void backward_to_bias(Tape& tape, const tiles::Matrix& dy, Parameter& bias) {
  bias.value.for_each_tile([&](tiles::TileIndex at) {
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const bool accumulate = bias.gradient.has(at);
      tiles::submit_kernel<tiles::SumColumns<float>>(dy.queue(), dy.extent({band, at.column}), accumulate,
                                                     dy.read({band, at.column}), bias.gradient.contribute(at));
    }
    tape.contributed(bias, at);
  });
}

/// `x` has no value if the weights are frozen.
void backward_through_weight(Tape& tape, const Variable& x, const tiles::Matrix& dy, Parameter& weight, bool by_input) {
  weight.value.for_each_tile([&](tiles::TileIndex at) {
    const WeightTile tile(at, by_input);
    const WeightFactor factor(weight, at);
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const tiles::TileIndex in{band, tile.in};
      const tiles::TileIndex out{band, tile.out};
      if (x.gradient) factor.multiply("linear: input gradient", {dy, out}, by_input, *x.gradient, in);
      if (x.value && by_input)
        tiles::add_product("linear: weight gradient", {*x.value, in, true}, {dy, out}, weight.gradient, at);
      if (x.value && !by_input)
        tiles::add_product("linear: weight gradient", {dy, out, true}, {*x.value, in}, weight.gradient, at);
    }
    if (x.value) tape.contributed(weight, at);
  });
}

}  // namespace

Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter* bias, WeightLayout layout, bool computes) {
  const bool by_input = layout == WeightLayout::row_per_input;
  const bool trains_weight = tape.enlist(&weight);
  const bool trains_bias = tape.enlist(bias);
  Variable y = tape.result({x.value->queue(), x.value->rows(), by_input ? weight.value.columns() : weight.value.rows()},
                           x.gradient || trains_weight || trains_bias);
  if (computes) multiply(*x.value, weight, bias, by_input, *y.value);
  if (!y.gradient) return y;
  tape.record(
      [&tape, saved = x.keeping_value_if(trains_weight), dy = y.gradient, &weight, bias, trains_bias, by_input] {
        if (trains_bias) backward_to_bias(tape, *dy, *bias);
        if (saved.value || saved.gradient) backward_through_weight(tape, saved, *dy, weight, by_input);
      });
  return y;
}

}  // namespace spillway::nn
