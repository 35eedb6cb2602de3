#pragma once

#include "apps/jobs/common/job.h"
#include "datasets/labels/stored_array.h"

namespace spillway::jobs {

struct InfoOptions {
  JobOptions job;
  std::string file;

  void declare(OptionTable& table);
};

struct ArrayEntry {
  std::string name;
  Shape shape{};
  std::string type{};  ///< NumPy's name, or for a table's column "date" or "text".
  labels::ArrayNotes notes{};
  std::string extent{};   ///< Its first and last values, if it is the coordinate of an axis.
  std::string problem{};  ///< Why it cannot be read.
};

struct InfoResult {
  JobSummary job;
  std::vector<ArrayEntry> arrays;
};

InfoResult info(const InfoOptions& options, Listener& listener, const StopFlag& stop);

}  // namespace spillway::jobs
