#pragma once

#include "apps/jobs/common/job.h"

namespace spillway::jobs {

struct ExportOptions {
  JobOptions job;
  std::string model;
  std::string base;
  std::optional<ElementType> type;

  void declare(OptionTable& table);
};

struct ExportResult {
  JobSummary job;
  int64_t parameters = 0;
  ElementType type;
  bool has_merged = false;
};

/// Writes a run's newest weights as a model that stands alone, with any adapter merged into them.
Outcome<ExportResult> export_model(const ExportOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
