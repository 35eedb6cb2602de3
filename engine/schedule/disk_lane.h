#pragma once

#include <deque>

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

  void add(Step step, TileSource source);

  /// Begins with the step `ready`, which has nothing more to wait for. Empty if an earlier batch had that step.
  Batch take(Ticket ready, const Scoreboard& board);

 private:
  std::mutex mutex_;
  std::deque<std::pair<Step, TileSource>> waiting_;
};

}  // namespace spillway::schedule
