#pragma once

#include "apps/jobs/train/dataset.h"
#include "apps/jobs/train/initial_weights.h"
#include "apps/jobs/train/origin.h"
#include "apps/jobs/train/predict.h"

namespace spillway::jobs {

/// The model that `predict` was given: a folder of ours, a Hugging Face folder, or weights and an architecture.
class TrainedModel {
 public:
  /// Throws `InputError`, as does `fit_to`.
  TrainedModel(const PredictOptions& options, memory::Host& host);

  const ModelCard& card() const { return card_; }
  const catalog::WeightFiles& weight_files() const { return origin_.weights.value(); }
  WeightSources sources() const { return origin_.sources_for(card_); }
  const std::vector<std::string>& files() const { return origin_.files; }

  /// Fills in from the data what the model's files leave open, and returns the samples.
  Samples fit_to(const Dataset& data, memory::Host& host);

  /// How the outputs become answers.
  AnswerKey answer_key(const Dataset& data) const;

 private:
  const PredictOptions& options_;
  Origin origin_;
  ModelCard card_;
};

}  // namespace spillway::jobs
