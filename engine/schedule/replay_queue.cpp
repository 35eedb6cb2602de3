#include "engine/schedule/replay_queue.h"

#include "engine/core/random.h"

namespace spillway::schedule {

void ReplayQueue::resume(const StateReader& read) {
  uint64_t offset = 0;
  for (const auto& [tile, bytes] : state()) {
    records_.at(tile).source = [read, offset, count = bytes](Bytes out) { read(offset, out.first(count)); };
    offset += bytes;
  }
  has_resumed_ = true;
}

std::vector<ReplayQueue::StateTile> ReplayQueue::state() const {
  std::vector<StateTile> tiles;
  for (const auto& [tile, record] : records_) {
    if (record.is_written) tiles.push_back({tile, record.bytes});
  }
  return tiles;
}

uint64_t ReplayQueue::digest() const {
  uint64_t digest = digest_;
  for (const auto& [tile, bytes] : state()) digest = philox(digest + bytes, index_of(tile));
  return digest;
}

TileId ReplayQueue::inner_tile(TileId tile) {
  Record& record = records_.at(tile);
  if (!record.inner) record.inner = Tile(inner_, record.bytes, std::move(record.source));
  return record.inner.id();
}

void ReplayQueue::accept(std::unique_ptr<Task> task) {
  before_task_(tasks_++);
  for (const char letter : std::string_view(task->label.name)) digest_ = philox(digest_, letter);
  digest_ = philox(digest_ + task->label.effort.points, 0);
  for (Access& access : task->accesses) {
    digest_ = philox(digest_ + index_of(access.tile), static_cast<uint32_t>(access.mode));
    Record& record = records_.at(access.tile);
    if (access.mode != Mode::read && !std::exchange(record.is_written, true)) state_bytes_ += record.bytes;
    if (has_resumed_) access.tile = inner_tile(access.tile);
  }
  if (has_resumed_) inner_.submit(std::move(*task));
}

TileId ReplayQueue::add_tile(size_t bytes, TileSource source) {
  return records_.emplace(TileId{tiles_++}, Record{bytes, std::move(source)}).first->first;
}

void ReplayQueue::release_tile(TileId tile) noexcept {
  const auto found = records_.find(tile);
  if (found->second.is_written) state_bytes_ -= found->second.bytes;
  records_.erase(found);
}

}  // namespace spillway::schedule
