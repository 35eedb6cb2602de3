#pragma once

#include <deque>

#include "apps/train/model_card.h"
#include "datasets/loader/loader.h"
#include "engine/nn/tape.h"

namespace spillway {

/// Weights under the name and shape that PyTorch gives them.
struct NamedParameter {
  std::string name;
  Shape shape;
  Parameter parameter;
};

struct Batch {
  Variable inputs;
  std::optional<Matrix> targets;
};

/// A model on a queue: its weights, and the tasks of its forward pass.
class Network {
 public:
  /// `tile_bytes` is the user's choice, if any. The weights hold nothing until they are drawn or loaded.
  Network(TaskQueue& queue, const ModelCard& card, std::optional<size_t> tile_bytes);

  TaskQueue& queue() const { return queue_; }
  std::deque<NamedParameter>& parameters() { return parameters_; }

  /// From PyTorch's distribution.
  void draw_weights(RandomStream random);

  /// The loader's next rows, normalised.
  Batch next_batch(Loader& loader, int64_t rows) const;

  /// `random` decides dropout. For the loss `bce` the result is logits, even if the last layer is a sigmoid.
  Variable forward(Tape& tape, Variable inputs, RandomStream random);

 private:
  Tiling cut(int64_t length) const { return Tiling::balanced(length, edge_); }
  Matrix constant_row(const std::vector<float>& values) const;

  TaskQueue& queue_;
  const ModelCard& card_;
  int64_t edge_;
  std::deque<NamedParameter> parameters_;  // A weight and a bias for each linear layer.
  std::optional<Matrix> offsets_;
  std::optional<Matrix> divisors_;
};

}  // namespace spillway
