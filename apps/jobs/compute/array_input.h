#pragma once

#include "apps/jobs/compute/block_cache.h"
#include "apps/jobs/compute/labelled.h"
#include "apps/jobs/compute/staged_copy.h"

namespace spillway::schedule {
class Rehearsal;
}

namespace spillway::jobs {

/// A user's array as an input of expressions. A rehearsal shows which boxes will be read, and they then come in the
/// cheapest way that the budget allows: straight from the file, from a cache of decoded blocks, or from a copy in
/// scratch.
class ArrayInput {
 public:
  /// With neither, boxes come straight from the file.
  struct Route {
    std::optional<BlockCache::Size> cache{};
    size_t staged_bytes = 0;
  };

  /// `on_read` is told how many values each read from a file has brought, on that read's thread.
  ArrayInput(std::shared_ptr<labels::StoredArray> array, memory::Host& host, std::function<void(int64_t)> on_read);

  /// From now on a read that finds an integer missing sets `flag`, and gives zeros. A failure would end all ranks.
  void note_missing_wholes(std::atomic<bool>& flag) { lacks_whole_ = &flag; }

  size_t bytes() const { return array_->info().bytes(); }

  /// Chunks of more than `most_elements` are too large for each read to decode by itself. The node refers to this
  /// input.
  Labelled labelled(int64_t most_elements);

  /// The boxes that are submitted between these two calls replace those of any earlier survey.
  void begin_survey(const schedule::Rehearsal& rehearsal);
  /// Returns how many values they have.
  int64_t end_survey();

  size_t least_ram_to_prepare() const;
  /// A cache may take `room`.
  Route choose_route(size_t room) const;
  void prepare(const Route& route);

 private:
  void read(const Box& box, Bytes out, Bytes workspace);
  size_t workspace_bytes(int64_t elements) const;

  memory::Host& host_;
  std::function<void(int64_t)> on_read_;
  std::atomic<bool>* lacks_whole_ = nullptr;
  std::shared_ptr<labels::StoredArray> given_;
  std::shared_ptr<labels::StoredArray> array_;  // The same with its axes as they are stored.
  bool can_read_directly_ = true;
  const schedule::Rehearsal* rehearsal_ = nullptr;
  std::optional<ReadSurvey> survey_;
  std::optional<BlockCache> cache_;
  std::optional<StagedCopy> copy_;
};

}  // namespace spillway::jobs
