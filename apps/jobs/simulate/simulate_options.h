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

  std::optional<int64_t> members;
  std::optional<double> perturbation_size;
  std::optional<double> perturbation_length;
  bool mean_only = false;

  void declare(OptionTable& table);
  /// These are the parts of that which a job shares that runs the model for its own ends.
  void declare_grid(OptionTable& table);
  void declare_first_states(OptionTable& table);
  void declare_perturbations(OptionTable& table);
  /// The files that it reads.
  std::vector<std::string> inputs() const;
  /// Throws `InputError` for options that contradict each other, or that this case would ignore.
  void require_consistent() const;
};

}  // namespace spillway::jobs
