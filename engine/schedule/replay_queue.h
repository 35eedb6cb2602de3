#pragma once

#include <map>

#include "engine/schedule/task_queue.h"

namespace spillway::schedule {

/// Lets any program of tasks stop and go on, if those change nothing but tiles. Its state between two tasks is the
/// tiles that have been written and are still owned. A later run submits the same program from its start, and this
/// queue drops the tasks until it is told to `resume` with that state.
class ReplayQueue final : public TaskQueue {
 public:
  /// Reads the contents of `state()`, one tile after another, from an offset. Any thread may call it.
  using StateReader = std::function<void(uint64_t offset, Bytes out)>;

  struct StateTile {
    TileId tile;
    size_t bytes;
  };

  /// `before_task` is told how many tasks have come so far.
  ReplayQueue(TaskQueue& inner, std::function<void(int64_t)> before_task)
      : inner_(inner), before_task_(std::move(before_task)) {
    set_rank(inner.rank());
  }

  device::Device& device() override { return inner_.device(); }
  void finish() override { inner_.finish(); }
  void on_rank(int64_t part, const std::function<void()>& body) override { inner_.on_rank(part, body); }

  void resume(const StateReader& read);
  bool has_resumed() const { return has_resumed_; }

  std::vector<StateTile> state() const;
  size_t state_bytes() const { return state_bytes_; }
  /// Follows from the tasks so far and the sizes in `state()`, so that a run can tell whether a state is its own.
  uint64_t digest() const;

  /// What the inner queue calls a tile.
  TileId inner_tile(TileId tile);

 private:
  struct Record {
    size_t bytes;
    TileSource source;
    bool is_written = false;
    Tile inner{};  ///< From its first use after `resume`.
  };

  void accept(std::unique_ptr<Task> task) override;
  TileId add_tile(size_t bytes, TileSource source) override;
  void release_tile(TileId tile) noexcept override;

  TaskQueue& inner_;
  std::function<void(int64_t)> before_task_;
  std::map<TileId, Record> records_;
  uint32_t tiles_ = 0;
  int64_t tasks_ = 0;
  size_t state_bytes_ = 0;
  uint64_t digest_ = 0;
  bool has_resumed_ = false;
};

}  // namespace spillway::schedule
