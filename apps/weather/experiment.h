#pragma once

#include "apps/job/job.h"
#include "apps/weather/models/sphere/verification.h"
#include "apps/weather/simulate_options.h"

namespace spillway {

struct Experiment {
  std::unique_ptr<Model> model;
  std::vector<Verification> verifications{};
};

/// Builds the model that the options ask for, reading any files that it starts from.
Experiment set_up_experiment(const SimulateOptions& options, Job& job);

}  // namespace spillway
