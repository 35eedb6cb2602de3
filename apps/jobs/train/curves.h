#pragma once

#include "apps/jobs/train/history.h"

namespace spillway::jobs {

/// Loss, and accuracy if there is one, against the epoch.
std::string draw_curves_svg(const std::vector<EpochResult>& epochs);

}  // namespace spillway::jobs
