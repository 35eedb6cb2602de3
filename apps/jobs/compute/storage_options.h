#pragma once

#include "apps/jobs/common/option_table.h"
#include "datasets/formats/placement.h"

namespace spillway::jobs {

/// How a result is laid out in its file.
struct StorageOptions {
  Shape chunks;
  std::optional<int> gzip_level;

  void declare(OptionTable& table);
  /// Whether the user has chosen nothing.
  bool empty() const { return chunks.empty() && !gzip_level; }

  void apply(formats::ArrayPlan& plan) const;
  /// `chunks` is for the arrays that have as many axes. Throws `InputError` if there is none.
  void apply(formats::FilePlan& plan) const;
};

}  // namespace spillway::jobs
