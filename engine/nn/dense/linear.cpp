#include "engine/nn/dense/linear.h"

#include "engine/nn/dense/activation.h"
#include "engine/nn/tape/column_sums.h"
#include "engine/nn/tape/weight_factor.h"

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

/// `before` is for GELU alone.
void multiply(const tiles::Matrix& x, const Parameter& weight, const Parameter* bias, const LinearForm& form,
              tiles::Matrix& before, tiles::Matrix& y) {
  const bool by_input = form.layout == WeightLayout::row_per_input;
  const auto ending_of = [&](tiles::TileIndex out) -> tiles::Ending {
    if (!bias) return {};
    return {form.epilogue, bias->value.factor({0, out.column}, y.queue().precision()),
            form.epilogue == device::Epilogue::gelu_tanh ? std::optional(before.overwrite(out)) : std::nullopt};
  };
  tiles::ProductSums sums(y, x.columns().count());
  weight.value.for_each_tile([&](tiles::TileIndex at) {
    const WeightTile tile(at, by_input);
    const WeightFactor factor(weight, at);
    const bool is_last = tile.in + 1 == x.columns().count();
    for (int64_t band = 0; band < x.rows().count(); ++band) {
      const tiles::TileIndex out{band, tile.out};
      const tiles::Ending ending = is_last ? ending_of(out) : tiles::Ending();
      factor.multiply("linear", {x, {band, tile.in}}, !by_input, sums.target(), out,
                      sums.is_beside() ? tiles::Ending() : ending);
      if (is_last) sums.finish(out, ending);
    }
  });
}

/// The factor that is transposed comes first.
void add_weight_gradient(const tiles::Factor& x, const tiles::Factor& dy, tiles::Matrix& gradient,
                         tiles::TileIndex at) {
  tiles::add_product("linear: weight gradient", x.transposed ? x : dy, x.transposed ? dy : x, gradient, at);
}

/// `x` has no value if the weights are frozen.
void backward_through_weight(Tape& tape, const Variable& x, const tiles::Matrix& dy, Parameter& weight, bool by_input) {
  std::optional<tiles::ProductSums> dx;
  if (x.gradient) dx.emplace(*x.gradient, dy.columns().count());
  weight.value.for_each_tile([&](tiles::TileIndex at) {
    const WeightTile tile(at, by_input);
    const WeightFactor factor(weight, at);
    for (int64_t band = 0; band < dy.rows().count(); ++band) {
      const tiles::TileIndex in{band, tile.in};
      const tiles::TileIndex out{band, tile.out};
      if (dx) factor.multiply("linear: input gradient", {dy, out}, by_input, dx->target(), in);
      if (dx && tile.out + 1 == dy.columns().count()) dx->finish(in);
      if (x.value) add_weight_gradient({*x.value, in, by_input}, {dy, out, !by_input}, weight.gradient, at);
    }
    if (x.value) tape.contributed(weight, at);
  });
}

}  // namespace

Variable linear(Tape& tape, const Variable& x, Parameter& weight, Parameter* bias, LinearForm form) {
  const bool by_input = form.layout == WeightLayout::row_per_input;
  const bool trains_weight = tape.enlist(&weight);
  const bool trains_bias = tape.enlist(bias);
  schedule::TaskQueue& queue = x.value->queue();
  Variable sums = tape.result({queue, x.value->rows(), by_input ? weight.value.columns() : weight.value.rows(),
                               tiles::storage_for(queue.precision())},
                              x.gradient || trains_weight || trains_bias);
  Variable y =
      form.epilogue == device::Epilogue::bias ? sums : tape.result(sums.value->like(), sums.gradient != nullptr);
  if (form.computes) multiply(*x.value, weight, bias, form, *sums.value, *y.value);
  if (!y.gradient) return y;
  tape.record(
      [&tape, saved = x.keeping_value_if(trains_weight), dy = sums.gradient, &weight, bias, trains_bias, by_input] {
        if (trains_bias) add_bias_gradient(tape, *dy, *bias);
        if (saved.value || saved.gradient) backward_through_weight(tape, saved, *dy, weight, by_input);
      });
  if (form.epilogue == device::Epilogue::relu) record_activation<Relu>(tape, sums, y);
  if (form.epilogue == device::Epilogue::gelu_tanh) record_activation<GeluTanh>(tape, sums, y);
  return y;
}

}  // namespace spillway::nn
