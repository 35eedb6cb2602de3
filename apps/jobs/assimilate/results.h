#pragma once

#include "apps/jobs/assimilate/departures.h"
#include "apps/jobs/ensemble/ensemble_job.h"

namespace spillway::jobs {

/// Of an analysis against the truth of a twin experiment, or the mean of several.
struct TwinScore {
  double rmse = 0;
  double spread = 0;
  std::optional<double> crps{};
  std::optional<double> free_rmse{};  ///< Of the same members without any analysis.
};

struct Cycle {
  double lead_seconds;
  FieldDepartures heights;
  std::optional<TwinScore> score{};
};

/// Of one analysis of files, or of the cycles on the sphere.
struct AnalysisResult {
  JobSummary job;
  int64_t members;
  ObservationCounts counts;
  std::vector<FieldDepartures> departures;

  std::optional<EnsembleFacts> forecasts{};
  std::vector<Cycle> cycles{};
  int64_t spin_up = 0;
  std::optional<TwinScore> score{};  ///< After the spin-up.
};

/// Of a twin experiment with one of Lorenz's models.
struct LorenzResult {
  enum class Health : uint8_t { tracking, diverged, collapsed };

  const char* health_name() const {
    return std::array{"tracking", "diverged", "collapsed"}[static_cast<size_t>(health)];
  }

  JobSummary job;
  std::string method;
  int64_t members;
  int64_t cycles;
  int64_t spin_up;
  TwinScore score;  ///< After the spin-up.
  Health health;
};

}  // namespace spillway::jobs
