#pragma once

#include "apps/jobs/ensemble/ensemble_job.h"

namespace spillway::jobs {

struct EnsembleResult : EnsembleFacts {
  JobSummary job;
  /// One for each truth, or without any the spread of the first field at the end.
  std::vector<EnsembleScore> scores{};
};

/// What `simulate` does with `members`.
Outcome<EnsembleResult> forecast_ensemble(const SimulateOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
