// metrics.csv
#pragma once

#include "apps/jobs/train/history.h"

namespace spillway::jobs {

inline constexpr std::string_view kMetricsStart = "epoch,steps,loss";

/// A header that begins with `kMetricsStart`, and a row for each epoch.
std::string format_metrics_csv(std::span<const EpochResult> epochs);
/// `number` counts from 1.
std::string format_metrics_row(const EpochResult& epoch, int64_t number);

}  // namespace spillway::jobs
