#pragma once

#include "apps/jobs/train/history.h"
#include "apps/jobs/train/train_options.h"

namespace spillway::jobs {

struct TrainResult {
  JobSummary job;
  std::string loss;
  int64_t parameters = 0;
  int64_t trained_parameters = 0;
  int64_t steps = 0;
  int64_t resumed_from_step = 0;
  double step_seconds = 0;  ///< The median, from one completion to the next.
  double samples_per_second = 0;
  double tokens_per_second = 0;
  std::vector<double> first_losses;  ///< Of single steps.
  std::vector<EpochResult> epochs;
  std::vector<Evaluation> evaluations;
  std::optional<int64_t> best_epoch;  ///< Whose weights early stopping kept, counted from 1.
  std::optional<Metrics> test;
  std::vector<formats::SkippedFile> skipped;
  std::vector<std::string> classes;  ///< Their names, where the data gave any.
  bool is_adapter = false;
};

/// Throws `InputError` for unusable input, and `Suspended` when it is stopped with a checkpoint. No failure
/// leaves a model.
Outcome<TrainResult> train(const TrainOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
