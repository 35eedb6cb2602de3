#pragma once

#include <optional>

#include "apps/jobs/common/job.h"
#include "apps/jobs/train/dataset.h"
#include "datasets/loader/loader.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/staged_array.h"

namespace spillway::jobs {

/// Makes the feeds of a job, and decides which of their arrays stay in memory.
class Feeds {
 public:
  /// `window` is the user's choice, if any.
  Feeds(Job& job, std::optional<Size> window, bool must_be_finite = true)
      : job_(job), window_(window), must_be_finite_(must_be_finite) {}

  /// For samples that are gone through `passes` times.
  loader::Feed make(const Samples& samples, bool shuffled, double passes);

  /// The same, but with the rows that are held out in a second feed, which keeps their order.
  std::pair<loader::Feed, loader::Feed> make_split(const Samples& samples, bool shuffled, double passes,
                                                   const loader::RowSplit& split);

  size_t least_ram_to_stage() const;
  /// What `stage` would write to scratch.
  size_t bytes_to_stage(size_t spare_ram) const;
  void stage(size_t spare_ram);

  /// A `shuffle-window` that would fit in `bytes`, or nothing.
  static std::string smaller_window(size_t bytes);

 private:
  struct Entry {
    std::shared_ptr<loader::StagedArray> array;
    double passes;
  };

  /// Calls `visitor(array, in_memory)` for each array that is to be copied.
  void for_each_copy(size_t spare_ram, const std::function<void(loader::StagedArray&, bool)>& visitor) const;
  loader::BlockGeometry geometry(const Samples& samples, int64_t granule_rows, bool shuffled) const;
  Samples wrap(const Samples& samples, int64_t block_rows, double passes);
  loader::Feed feed(Samples samples, loader::BlockGeometry blocks, std::shared_ptr<io::ArrayReader> lengths) const;

  Job& job_;
  std::optional<Size> window_;
  bool must_be_finite_;
  std::vector<Entry> entries_;
};

}  // namespace spillway::jobs
