#pragma once

#include <optional>
#include <unordered_map>

#include "engine/schedule/task_queue.h"

namespace spillway::schedule {

/// All ranks submit the same tasks to one of these. It passes on those that fall to its own rank, and the messages that
/// bring their tiles. Who runs a task therefore never changes a result.
///
/// Outside `on_rank` a task runs where its largest tile is, or on all ranks if all have its tiles. Its tiles are those
/// of the inner queue, under the same numbers.
class DividedQueue final : public TaskQueue {
 public:
  explicit DividedQueue(TaskQueue& inner) : inner_(inner) { set_rank(inner.rank()); }

  device::Device& device() override { return inner_.device(); }
  void finish() override { inner_.finish(); }
  void repeat(int64_t count, const std::function<void(int64_t)>& body) override;
  void on_rank(int64_t part, const std::function<void()>& body) override;

  /// After this, that rank may read the tile on the inner queue.
  void bring(TileId tile, int receiver);

  /// Follows from all the messages so far, so that ranks can tell whether they had the same tasks.
  uint64_t digest() const { return digest_; }

 private:
  struct Record {
    Tile tile;
    size_t bytes;
    std::vector<int> holders{};  ///< Of the newest contents. Empty if all ranks have them.
  };

  void accept(std::unique_ptr<Task> task) override;
  TileId add_tile(size_t bytes, TileSource source) override;
  void release_tile(TileId tile) noexcept override { records_.erase(tile); }
  /// Nothing stands for all ranks.
  std::optional<int> runner_of(const Task& task) const;

  TaskQueue& inner_;
  std::unordered_map<TileId, Record> records_;
  std::optional<int> chosen_;
  uint64_t digest_ = 0;
};

}  // namespace spillway::schedule
