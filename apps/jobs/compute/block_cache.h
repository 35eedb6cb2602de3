#pragma once

#include <condition_variable>
#include <list>

#include "apps/jobs/compute/read_survey.h"
#include "engine/memory/host_buffer.h"

namespace spillway::jobs {

/// Keeps each decoded block of an array from its first read until its last, which the survey has foretold.
class BlockCache {
 public:
  struct Size {
    /// As much as is of use within `room`, or nothing if that cannot hold all the blocks in use at one time.
    static std::optional<Size> within(size_t room, const labels::StoredArray& array, const ReadSurvey& survey,
                                      int threads);

    size_t bytes() const { return slots * slot_bytes + lanes * lane_bytes; }

    size_t slots;
    size_t slot_bytes;
    size_t lanes;  ///< How many blocks may be decoded at once.
    size_t lane_bytes;
  };

  BlockCache(labels::StoredArray& array, const ReadSurvey& survey, Size size, memory::Host& host);

  /// The survey covers `box`. Several threads may read at once.
  void read(const Box& box, Bytes out);

 private:
  struct Entry {
    std::byte* values = nullptr;
    bool is_loading = false;
    int readers = 0;
    int64_t elements_taken = 0;
    std::list<int64_t>::iterator place{};  ///< Among the idle, if it has values and no readers.
  };

  /// Returns false if it would have to wait, and may not.
  bool take(const Box& part, const Box& box, Bytes out, bool waits);
  void load(int64_t number, Entry& entry, std::unique_lock<std::mutex>& lock);
  void sample_loads(memory::Host& host);

  labels::StoredArray& array_;
  const ReadSurvey& survey_;
  Size size_;
  bool is_dry_;
  memory::HostBuffer memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<int64_t, Entry> entries_;
  std::list<int64_t> idle_;  // The one that has waited longest comes first.
  std::vector<std::byte*> free_slots_;
  std::vector<std::byte*> free_lanes_;
};

}  // namespace spillway::jobs
