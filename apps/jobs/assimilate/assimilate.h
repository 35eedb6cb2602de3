#pragma once

#include "apps/jobs/assimilate/results.h"

namespace spillway::jobs {

// One for each `AssimilateOptions::Kind`.
Outcome<AnalysisResult> analyse_files(const AssimilateOptions& options, Listener& listener, const StopFlag& stop);
Outcome<AnalysisResult> cycle_on_sphere(const AssimilateOptions& given, Listener& listener, const StopFlag& stop);
Outcome<LorenzResult> cycle_lorenz(const AssimilateOptions& given, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
