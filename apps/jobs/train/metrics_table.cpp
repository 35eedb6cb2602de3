#include "apps/jobs/train/metrics_table.h"

#include <fmt/format.h>

namespace spillway::jobs {
namespace {

std::string cells(const Metrics& metrics) {
  return fmt::format(",{}", metrics.loss) + (metrics.accuracy ? fmt::format(",{}", *metrics.accuracy) : "");
}

}  // namespace

std::string format_metrics_row(const EpochResult& epoch, int64_t number) {
  return fmt::format("{},{}{}{},{:.6f}\n", number, epoch.steps, cells(epoch.training),
                     epoch.validation ? cells(*epoch.validation) : "", epoch.seconds);
}

std::string format_metrics_csv(std::span<const EpochResult> epochs) {
  const bool has_accuracy = epochs[0].training.accuracy.has_value();
  std::string csv = std::string(kMetricsStart) + (has_accuracy ? ",accuracy" : "");
  if (epochs[0].validation) csv += has_accuracy ? ",val_loss,val_accuracy" : ",val_loss";
  csv += std::string(kMetricsEnd) + "\n";
  for (int64_t index = 0; index < std::ssize(epochs); ++index) csv += format_metrics_row(epochs[index], index + 1);
  return csv;
}

}  // namespace spillway::jobs
