#pragma once

#include "apps/jobs/train/dataset.h"
#include "apps/jobs/train/history.h"

namespace spillway::jobs {

struct PredictOptions {
  JobOptions job;
  std::string model;
  std::string init;          ///< The weights, if `model` is an architecture.
  std::string architecture;  ///< If `model` is weights.
  DataName data;
  SampleSizes sizes;
  NormalizeMode normalize = NormalizeMode::automatic;
  bool logits = false;
  bool probabilities = false;
  catalog::ArraySource id;
  std::optional<int64_t> batch_size;

  // Only a front end can give these.
  std::shared_ptr<const models::Architecture> custom_model;
  /// Without `out`, it gets the answers as CSV.
  std::function<void(std::string_view)> take_answers;
  /// Without `out`, the result holds them.
  bool keeps_answers = false;

  void declare(OptionTable& table);
  bool wants_answers() const { return !job.out.empty() || take_answers || keeps_answers; }
};

struct PredictResult {
  JobSummary job;
  int64_t samples = 0;
  double samples_per_second = 0;
  std::optional<Metrics> score;
  std::vector<formats::SkippedFile> skipped{};
  std::shared_ptr<sys::File> answers{};  ///< As npy in a file without a name, if they were to be kept.
  std::vector<std::string> classes{};    ///< Their names, where the data gave any.
};

Outcome<PredictResult> predict(const PredictOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
