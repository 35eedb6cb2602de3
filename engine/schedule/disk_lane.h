#pragma once

#include <deque>
#include <optional>

#include "engine/schedule/scoreboard.h"

namespace spillway::schedule {

/// The steps of a disk's lane that have yet to start. A request has a price of its own, which the kernels' cores pay
/// too, so steps that are ready together and adjoin in the spill file are taken as one. Any thread may call it.
class DiskLane {
 public:
  struct Batch {
    std::vector<Step> steps;  ///< In the order of the file. There are several only if they load, or if they store.
    TileSource source{};      ///< Of a `fill`.
    Ticket last{};
  };

  /// Returns whether the lane was idle. If so, the caller must have it served until `next` gives nothing.
  bool add(Step step, TileSource source);

  /// What the first step waits for. If there is no step, the lane is idle from now on.
  std::optional<Waits> next();
  /// Begins with the first step, which has nothing more to wait for.
  Batch take(const Scoreboard& board);

 private:
  std::mutex mutex_;
  std::deque<std::pair<Step, TileSource>> waiting_;
  bool is_idle_ = true;
};

}  // namespace spillway::schedule
