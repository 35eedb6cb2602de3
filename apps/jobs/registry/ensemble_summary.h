// The results of the jobs with ensembles, as JSON.
#pragma once

#include "apps/jobs/registry/registry.h"

namespace spillway::jobs {

io::Json result_json(const EnsembleResult& result, const JobOptions& options);
io::Json result_json(const AnalysisResult& result, const JobOptions& options);
io::Json result_json(const LorenzResult& result, const JobOptions& options);

}  // namespace spillway::jobs
