#pragma once

#include <unordered_map>

#include "engine/schedule/task_queue.h"

namespace spillway::schedule {

/// Hands tasks on, and tells whoever submits them that there are no other ranks. A stepper on one takes its whole grid,
/// so that a `DividedQueue` behind it can give each rank other steppers. Tiles keep the inner queue's numbers.
class SoloQueue final : public TaskQueue {
 public:
  explicit SoloQueue(TaskQueue& inner) : inner_(inner) {}

  device::Device& device() override { return inner_.device(); }
  void finish() override { inner_.finish(); }

 private:
  void accept(std::unique_ptr<Task> task) override { inner_.submit(std::move(*task)); }
  TileId add_tile(size_t bytes, TileSource source) override {
    Tile tile(inner_, bytes, std::move(source));
    const TileId id = tile.id();
    tiles_.emplace(id, std::move(tile));
    return id;
  }
  void release_tile(TileId tile) noexcept override { tiles_.erase(tile); }

  TaskQueue& inner_;
  std::unordered_map<TileId, Tile> tiles_;
};

}  // namespace spillway::schedule
