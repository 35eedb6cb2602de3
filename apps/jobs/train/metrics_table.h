// metrics.csv
#pragma once

#include "apps/jobs/train/history.h"

namespace spillway::jobs {

inline constexpr std::string_view kMetricsStart = "epoch,steps,loss";
inline constexpr std::string_view kMetricsEnd = ",seconds";

/// A header from `kMetricsStart` to `kMetricsEnd`, and a row for each epoch.
std::string format_metrics_csv(std::span<const EpochResult> epochs);
/// `number` counts from 1.
std::string format_metrics_row(const EpochResult& epoch, int64_t number);

}  // namespace spillway::jobs
