#include "engine/nn/dense/activations.h"

#include "engine/nn/dense/activation.h"
#include "engine/tiles/operations.h"

namespace spillway::nn {
namespace {

const Registered<Activation> relu_layer(Activation::of<Relu>());
const Registered<Activation> gelu_layer(Activation::of<Gelu>());
const Registered<Activation> silu_layer(Activation::of<Silu>());
const Registered<Activation> tanh_layer(Activation::of<Tanh>());
const Registered<Activation> sigmoid_layer(Activation::of<Sigmoid>());

void add_swiglu_gradients(const Variable& gate, const Variable& x, const tiles::Matrix& dy, tiles::TileIndex at) {
  tiles::Matrix unused(dy.queue(), dy.extent(at), dy.storage());
  const auto add_to = [&](const Variable& of) {
    return of.gradient ? of.gradient->add_to(at) : unused.overwrite({0, 0});
  };
  tiles::submit_kernel<AddSwigluGradients>(dy.queue(), dy.extent(at), device::NoSettings(), gate.value->read(at),
                                           x.value->read(at), dy.read(at), add_to(gate), add_to(x));
}

void write_swiglu(const tiles::Matrix& gate, const tiles::Matrix& x, tiles::Matrix& out) {
  out.for_each_tile([&](tiles::TileIndex at) {
    tiles::submit_kernel<Swiglu>(out.queue(), out.extent(at), device::NoSettings(), gate.read(at), x.read(at),
                                 out.overwrite(at));
  });
}

void add_dropped(const tiles::Matrix& in, tiles::Matrix& out, float rate, RandomStream random) {
  out.for_each_tile([&](tiles::TileIndex at) {
    const Dropout::Settings settings{random, tiles::global_index(out, at), rate, 1 / (1 - rate)};
    tiles::submit_kernel<Dropout>(out.queue(), out.extent(at), settings, in.read(at), out.add_to(at));
  });
}

}  // namespace

Variable relu(Tape& tape, const Variable& x) { return activate<Relu>(tape, x); }
Variable gelu(Tape& tape, const Variable& x) { return activate<Gelu>(tape, x); }
Variable gelu_tanh(Tape& tape, const Variable& x) { return activate<GeluTanh>(tape, x); }
Variable silu(Tape& tape, const Variable& x) { return activate<Silu>(tape, x); }
Variable sigmoid(Tape& tape, const Variable& x) { return activate<Sigmoid>(tape, x); }

Variable foreign_activation(Tape& tape, const Variable& given, const tiles::ForeignKernelPtr& value,
                            tiles::ForeignKernelPtr gradient) {
  const Variable x = recut(tape, given, given.value->columns(), tiles::Storage::dense);
  const auto apply = [](const tiles::ForeignKernelPtr& kernel, tiles::Matrix& out, const auto&... in) {
    out.for_each_tile([&](tiles::TileIndex at) {
      tiles::submit_foreign(out.queue(), "activation", kernel, {1, out.elements(at)},
                            {out.overwrite(at).access(), in.read(at).access()...});
    });
  };
  Variable y = tape.result(x.value->like(), x.gradient != nullptr);
  apply(value, *y.value, *x.value);
  if (!y.gradient) return y;
  tape.record([apply, gradient = std::move(gradient), x, dy = y.gradient] {
    if (!x.gradient->is_written()) return apply(gradient, *x.gradient, *x.value, *dy);
    tiles::Matrix share = dy->like();
    apply(gradient, share, *x.value, *dy);
    tiles::add_matrix(share, *x.gradient);
  });
  return y;
}

Variable swiglu(Tape& tape, const Variable& gate, const Variable& x) {
  Variable y = tape.result(x.value->like(), gate.gradient || x.gradient);
  write_swiglu(*gate.value, *x.value, *y.value);
  if (!y.gradient) return y;
  tape.record([gate, x, dy = y.gradient] {
    dy->for_each_tile([&](tiles::TileIndex at) { add_swiglu_gradients(gate, x, *dy, at); });
  });
  return y;
}

void recompute_swiglu(Tape& tape, const Variable& gate, const Variable& x, const Variable& y) {
  if (!y.gradient) return;
  *y.value = y.value->like();
  tape.record([gate = gate.value, x = x.value, kept = std::weak_ptr(y.value)] {
    if (const std::shared_ptr<tiles::Matrix> out = kept.lock()) write_swiglu(*gate, *x, *out);
  });
}

Variable add(Tape& tape, const Variable& a, const Variable& b) {
  Variable y = tape.result((a.value->is_narrow() ? b : a).value->like(), a.gradient || b.gradient);
  tiles::Matrix& out = *y.value;
  out.for_each_tile([&](tiles::TileIndex at) {
    if (!a.value->has(at) || !b.value->has(at)) return;
    tiles::submit_kernel<AddPair>(out.queue(), out.extent(at), device::NoSettings(), a.value->read(at),
                                  b.value->read(at), out.overwrite(at));
  });
  if (!y.gradient) return y;
  tape.record([dy = y.gradient, da = a.gradient, db = b.gradient] {
    if (db) tiles::add_matrix(*dy, *db);
    if (da && (da->is_written() || da->storage() != dy->storage())) return tiles::add_matrix(*dy, *da);
    if (da) std::swap(*da, *dy);  // Nothing else reads these tiles, so they need no copy.
  });
  return y;
}

Variable recut(Tape& tape, const Variable& x, const tiles::Tiling& columns, tiles::Storage storage) {
  if (x.value->columns() == columns && x.value->storage() == storage) return x;
  Variable y = tape.result({x.value->queue(), x.value->rows(), columns, storage}, x.gradient != nullptr);
  tiles::add_matrix(*x.value, *y.value);
  if (y.gradient) tape.record([dy = y.gradient, dx = x.gradient] { tiles::add_matrix(*dy, *dx); });
  return y;
}

Variable dropout(Tape& tape, const Variable& x, float rate, RandomStream random) {
  if (!tape.is_training() || rate == 0) return x;
  Variable y = tape.result(x.value->like(), x.gradient != nullptr);
  random = random.from(tape.portion().before(x.value->rows().length * x.value->columns().length));
  if (x.value->is_written()) add_dropped(*x.value, *y.value, rate, random);
  if (y.gradient)
    tape.record([dy = y.gradient, dx = x.gradient, rate, random] { add_dropped(*dy, *dx, rate, random); });
  return y;
}

}  // namespace spillway::nn
