#pragma once

#include "apps/train/history.h"

namespace spillway {

/// A row for each epoch.
std::string format_metrics_csv(const std::vector<EpochResult>& epochs);

/// Loss, and accuracy if there is one, against the epoch.
std::string draw_curves_svg(const std::vector<EpochResult>& epochs);

}  // namespace spillway
