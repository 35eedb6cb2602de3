#include "apps/train/network.h"

#include <cmath>
#include <cstring>

#include "engine/nn/activations.h"
#include "engine/nn/linear.h"

namespace spillway {
namespace {

using Kind = Layer::Kind;

/// Larger tiles multiply faster, but a small model must still run in a small share of its size.
int64_t default_edge(const Architecture& architecture, bool on_gpu) {
  constexpr int64_t kLeastEdge = 512;
  constexpr int64_t kLeastTilesOfState = 32;
  constexpr int64_t kCopiesWithAdam = 3;
  const int64_t most_elements =
      std::max(kLeastEdge * kLeastEdge, architecture.parameter_count() * kCopiesWithAdam / kLeastTilesOfState);
  const auto fits = [&](int64_t edge) {
    return std::all_of(architecture.layers().begin(), architecture.layers().end(), [&](const Layer& layer) {
      return layer.kind != Kind::linear ||
             Tiling::balanced(layer.inputs, edge).edge * Tiling::balanced(layer.width, edge).edge <= most_elements;
    });
  };
  int64_t edge = on_gpu ? 2048 : 1024;
  while (edge > kLeastEdge && !fits(edge)) edge /= 2;
  return edge;
}

int64_t edge_of(size_t tile_bytes) {
  return std::max<int64_t>(1, static_cast<int64_t>(std::sqrt(static_cast<double>(tile_bytes) / sizeof(float))));
}

}  // namespace

Network::Network(TaskQueue& queue, const ModelCard& card, std::optional<size_t> tile_bytes)
    : queue_(queue),
      card_(card),
      edge_(tile_bytes ? edge_of(*tile_bytes) : default_edge(card.architecture, queue.device().gpu() != nullptr)) {
  const std::vector<Layer>& layers = card.architecture.layers();
  for (size_t index = 0; index < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (layer.kind != Kind::linear) continue;
    const std::string prefix = std::to_string(index);
    parameters_.push_back(
        {prefix + ".weight", {layer.width, layer.inputs}, {queue, cut(layer.width), cut(layer.inputs)}});
    parameters_.push_back({prefix + ".bias", {layer.width}, {queue, cut(1), cut(layer.width)}});
  }
  if (card.normalization.is_per_column()) {
    offsets_ = constant_row(card.normalization.offsets);
    divisors_ = constant_row(card.normalization.divisors);
  }
}

Matrix Network::constant_row(const std::vector<float>& values) const {
  Matrix row(queue_, cut(1), cut(std::ssize(values)));
  row.for_each_tile([&](TileIndex at) {
    row.set_source(at, [first = &values[row.columns()[at.column].first]](Bytes out) {
      std::memcpy(out.data(), first, out.size());
    });
  });
  return row;
}

void Network::draw_weights(RandomStream random) {
  for (size_t index = 0; index < parameters_.size(); ++index) {
    const int64_t inputs = parameters_[index / 2 * 2].shape.back();
    fill_uniform(parameters_[index].parameter.value, random.branch(index), 1 / std::sqrt(static_cast<float>(inputs)));
  }
}

Batch Network::next_batch(Loader& loader, int64_t rows) const {
  // Rows are not balanced, so that no tile of a short batch is larger than those of a full one.
  const Tiling bands{rows, edge_};
  const auto& arrays = loader.feed().arrays;
  Batch batch{Variable::constant({queue_, bands, cut(arrays[0]->info().row_elements())}), std::nullopt};
  const Normalization& normalization = card_.normalization;
  std::vector<BatchTarget> targets{
      {*batch.inputs.value, offsets_ ? Rescaling() : Rescaling{normalization.offsets[0], normalization.divisors[0]}}};
  if (arrays.size() > 1)
    targets.push_back({batch.targets.emplace(queue_, bands, cut(arrays[1]->info().row_elements()))});
  loader.take(targets);
  if (offsets_ && divisors_) rescale_columns(*offsets_, *divisors_, *batch.inputs.value);
  return batch;
}

Variable Network::forward(Tape& tape, Variable inputs, RandomStream random) {
  const std::vector<Layer>& layers = card_.architecture.layers();
  const bool loss_has_sigmoid = card_.loss == Loss::bce && layers.back().kind == Kind::sigmoid;
  Variable x = std::move(inputs);
  auto weights = parameters_.begin();
  for (size_t index = 0; index < layers.size() - (loss_has_sigmoid ? 1 : 0); ++index) {
    // clang-format off
    switch (layers[index].kind) {
      case Kind::flatten: break;  // A sample is a row already.
      case Kind::relu: x = relu(tape, x); break;
      case Kind::gelu: x = gelu(tape, x); break;
      case Kind::tanh: x = tanh(tape, x); break;
      case Kind::sigmoid: x = sigmoid(tape, x); break;
      case Kind::dropout: x = dropout(tape, x, static_cast<float>(layers[index].rate), random.branch(index)); break;
      case Kind::linear:
        x = linear(tape, x, weights[0].parameter, weights[1].parameter);
        weights += 2;
        break;
    }
    // clang-format on
  }
  return x;
}

}  // namespace spillway
