#pragma once

#include "engine/schedule/abridger.h"
#include "engine/schedule/arena.h"
#include "engine/schedule/task_queue.h"
#include "engine/schedule/tile_table.h"

namespace spillway::schedule {

/// What a workload asks of memory, in bytes of slots.
struct Footprint {
  struct Demand {
    size_t kernel = 0;  ///< The largest compute task.
    size_t live = 0;    ///< The most tiles that exist at once.
  };

  Demand in_pages;
  Demand in_blocks;
  size_t kernel_on_card = 0;  ///< The most managed blocks that a compute task could touch.
  size_t host_task = 0;       ///< The largest host task.
  size_t tile = 0;            ///< The largest tile that may move, which a workspace never does.
  size_t written = 0;         ///< The most tiles at once that no file could give again.
  size_t mailed = 0;          ///< The most tiles at once that have been in a message.
  size_t burst = 0;           ///< What the workload moves at a stretch, and so wants room for beside its live tiles.
  size_t tile_count = 0;      ///< The most at once, whether or not they take memory.
};

/// A queue that runs nothing, and measures what it is given. Showing it each kind of task that a job will submit
/// tells, before the job starts, which budgets would do.
class Rehearsal final : public TaskQueue {
 public:
  /// One that `abridges` is quick for any job, but may miss a task that is larger than those round it.
  explicit Rehearsal(device::Device& device, bool abridges = false) : device_(device), abridges_(abridges) {}

  device::Device& device() override { return device_; }
  void accept(std::unique_ptr<Task> task) override;
  void finish() override {}
  void repeat(int64_t count, const std::function<void(int64_t)>& body) override {
    abridges_ ? abridger_.repeat(count, body) : TaskQueue::repeat(count, body);
  }

  const Footprint& footprint() const { return footprint_; }
  /// How many tasks the one that is submitted now stands for.
  double weight() const { return abridger_.weight(); }

 private:
  struct TileRecord {
    size_t bytes = 0;
    uint64_t last_task = 0;  // Zero while it takes no memory.
    bool written = false;
    bool mailed = false;
  };

  TileId add_tile(size_t bytes, TileSource source) override;
  void release_tile(TileId tile) noexcept override;

  device::Device& device_;
  bool abridges_;
  Abridger abridger_;
  Footprint footprint_;
  TileTable<TileRecord> tiles_;
  std::vector<TileId> just_made_;  // By the last task. Those that go before the next are its workspaces.
  size_t live_in_pages_ = 0;
  size_t live_in_blocks_ = 0;
  size_t live_written_ = 0;
  size_t live_mailed_ = 0;
  uint64_t tasks_ = 0;
};

}  // namespace spillway::schedule
