#pragma once

#include "apps/jobs/common/job_options.h"
#include "apps/models/weather/cases/weather_case.h"

namespace spillway::jobs {

struct SimulateOptions : models::CaseSettings {
  JobOptions job;
  std::string name;  ///< Of the case.
  std::optional<double> until;
  std::optional<double> every;
  std::optional<double> dt;
  std::optional<int64_t> steps;
  std::optional<int64_t> steps_per_pass;
  std::string variables;
  std::map<std::string, std::vector<std::string>> slices;  ///< The places along each axis, as they were typed.
  std::optional<double> slices_every;
  std::string slice_variables;
  std::optional<double> statistics_every;

  void declare(OptionTable& table);
  /// Throws `InputError` for options that contradict each other, or that this case would ignore.
  void require_consistent() const;
};

}  // namespace spillway::jobs
