#pragma once

#include "apps/jobs/batch/ranking.h"

namespace spillway::jobs {

/// A pattern that matches the outputs of a job's trials and nothing else, in the order of its sweep. It names a folder
/// of links, which this makes within `records`. Like the trials' own paths, it is relative to the folder above that.
std::string gather_outputs(const JobOutcome& job, const std::filesystem::path& records);

}  // namespace spillway::jobs
