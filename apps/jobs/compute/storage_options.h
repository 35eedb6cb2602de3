#pragma once

#include "apps/jobs/common/option_table.h"
#include "datasets/formats/placement.h"

namespace spillway::jobs {

/// How a result is laid out in its file.
struct StorageOptions {
  Shape chunks;
  Shape shards;
  std::optional<io::Compression> compression;
  std::optional<int> zarr_format;

  void declare(OptionTable& table);
  /// Whether the user has chosen nothing.
  bool empty() const { return chunks.empty() && shards.empty() && !compression && !zarr_format; }

  void apply(formats::ArrayPlan& plan) const;
  /// `chunks` and `shards` are for the arrays that have as many axes. Throws `InputError` if there is none.
  void apply(formats::FilePlan& plan) const;
};

}  // namespace spillway::jobs
