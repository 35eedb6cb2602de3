#pragma once

#include <ostream>

#include "apps/train/history.h"

namespace spillway {

struct PredictOptions {
  JobOptions job;
  std::string model;
  std::string x;
  std::string y;
  bool logits = false;
  int64_t batch_size = 256;

  void declare(OptionTable& table);

  /// Answers go to standard output if nothing else is asked for.
  bool prints_answers() const { return job.out.empty() && y.empty() && !job.json; }
};

struct PredictResult {
  JobSummary job;
  int64_t samples = 0;
  double samples_per_second = 0;
  std::optional<Metrics> score;
};

PredictResult predict(const PredictOptions& options, std::ostream& standard_output, Console& console,
                      const StopFlag& stop);

}  // namespace spillway
