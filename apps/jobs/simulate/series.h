#pragma once

#include "apps/jobs/simulate/simulate_options.h"

namespace spillway::jobs {

/// What one of a run's files holds: whole frames, slices across one axis, or statistics.
struct Series {
  static constexpr const char* kStatistics = "statistics";

  std::string name;  ///< Empty for whole frames. Slices have that of their axis.
  std::optional<double> every;
  std::vector<size_t> outputs{};  ///< The model's numbers for them.
  std::vector<int64_t> cells{};   ///< Of the slices, in order.
};

/// Whole frames come first. Throws `InputError`.
std::vector<Series> plan_series(const SimulateOptions& options, const models::ModelFacts& facts);

}  // namespace spillway::jobs
