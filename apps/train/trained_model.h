#pragma once

#include "apps/train/dataset.h"
#include "apps/train/initial_weights.h"
#include "apps/train/predict.h"

namespace spillway {

/// The model that `predict` was given: a folder of ours, a Hugging Face folder, or weights and an architecture.
class TrainedModel {
 public:
  /// Throws `InputError`, as does `fit_to`.
  TrainedModel(const PredictOptions& options, Traffic& traffic);

  const ModelCard& card() const { return card_; }
  const WeightFiles& weight_files() const { return weight_files_; }

  /// Fills in from the data what the model's files leave open, and returns the samples.
  Samples fit_to(const Dataset& data, Host& host);

 private:
  const PredictOptions& options_;
  std::filesystem::path weights_;
  ModelCard card_;
  WeightFiles weight_files_;
};

}  // namespace spillway
