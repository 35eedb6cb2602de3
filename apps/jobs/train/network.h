#pragma once

#include <deque>
#include <optional>

#include "apps/jobs/train/card/model_card.h"
#include "datasets/loader/loader.h"
#include "engine/nn/conv/image_kernels.h"

namespace spillway::jobs {

struct Batch {
  nn::Variable inputs;
  std::optional<tiles::Matrix> targets;
  tiles::Portion portion;
  nn::Sequences sequences{};        ///< For a language model.
  std::optional<int64_t> tokens{};  ///< Of all ranks, without padding.
};

/// What training does at random, and inference does not.
struct Generator {
  RandomStream random{0};
  nn::Augmentation augmentation{};
  std::optional<double> dropout{};  ///< Replaces the model's rates.
};

/// A model on a queue: its weights, and the tasks of its forward pass.
class Network {
 public:
  /// The weights hold nothing until they are drawn or loaded.
  Network(schedule::TaskQueue& queue, const ModelCard& card, nn::TileRule rule);

  schedule::TaskQueue& queue() const { return queue_; }
  const ModelCard& card() const { return card_; }
  nn::TileRule rule() const { return rule_; }
  const std::vector<models::TensorSpec>& tensors() const { return card_.tensors; }
  /// One for each tensor.
  std::deque<nn::Parameter>& parameters() { return parameters_; }

  /// This rank's portion of the loader's next rows, normalised and laid out for the first layer.
  Batch next_batch(loader::Loader& loader, int64_t batch_rows, const Generator& generator = {}) const;

  /// For the loss `bce` the result is logits, even if the last layer is a sigmoid. It takes the batch's inputs.
  nn::Outputs forward(nn::Tape& tape, Batch& batch, const Generator& generator = {}, int64_t recomputed_blocks = 0);

 private:
  tiles::Matrix constant_row(const std::vector<float>& values) const;
  Batch next_tokens(loader::Loader& loader, tiles::Portion portion) const;
  tiles::Matrix arrange(const tiles::Matrix& stored, const Shape& stored_shape, const Generator& generator,
                        const tiles::Portion& portion) const;
  nn::ArrangeTargets::Settings target_settings(const Generator& generator, const tiles::Portion& portion) const;

  schedule::TaskQueue& queue_;
  const ModelCard& card_;
  nn::TileRule rule_;
  models::Signal input_;
  std::deque<nn::Parameter> parameters_;
  std::optional<tiles::Matrix> offsets_;
  std::optional<tiles::Matrix> divisors_;
};

}  // namespace spillway::jobs
