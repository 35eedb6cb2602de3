#pragma once

#include "apps/jobs/train/history.h"

namespace spillway::jobs {

/// Loss, and accuracy if there is one, against the step.
std::string draw_curves_svg(const std::vector<EpochResult>& epochs, const std::vector<Evaluation>& evaluations,
                            const StepCurve& curve);

}  // namespace spillway::jobs
