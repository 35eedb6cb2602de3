#include "engine/schedule/rehearsal.h"

namespace spillway::schedule {
namespace {

void raise(size_t& most, size_t value) { most = std::max(most, value); }

}  // namespace

TileId Rehearsal::add_tile(size_t bytes, TileSource /*source*/) {
  const TileId tile = tiles_.add({bytes});
  footprint_.tile_count = tiles_.size();
  return tile;
}

void Rehearsal::release_tile(TileId tile) noexcept {
  const TileRecord record = tiles_[tile];
  tiles_.remove(tile);
  std::erase(just_made_, tile);
  if (record.last_task == 0) return;
  if (record.written) live_written_ -= record.bytes;
  if (record.mailed) live_mailed_ -= slot_bytes(record.bytes, Grain::pages);
  live_in_pages_ -= slot_bytes(record.bytes, Grain::pages);
  live_in_blocks_ -= slot_bytes(record.bytes, Grain::blocks);
}

void Rehearsal::accept(std::unique_ptr<Task> task) {
  ++tasks_;
  abridger_.count_task();
  for (const TileId tile : just_made_) raise(footprint_.tile, slot_bytes(tiles_[tile].bytes, Grain::pages));
  just_made_.clear();
  size_t in_pages = 0;
  size_t in_blocks = 0;
  size_t on_card = 0;
  for (const Access& access : task->accesses) {
    TileRecord& tile = tiles_[access.tile];
    if (access.mode != Mode::read && !std::exchange(tile.written, true)) live_written_ += tile.bytes;
    if (tile.last_task == tasks_) continue;
    const size_t pages = slot_bytes(tile.bytes, Grain::pages);
    const size_t blocks = slot_bytes(tile.bytes, Grain::blocks);
    if (std::exchange(tile.last_task, tasks_) == 0) {
      live_in_pages_ += pages;
      live_in_blocks_ += blocks;
    }
    if (task->is_message() && !std::exchange(tile.mailed, true)) live_mailed_ += pages;
    in_pages += pages;
    in_blocks += blocks;
    on_card += round_up(blocks, device::kManagedBlockBytes);
    access.mode == Mode::overwrite ? just_made_.push_back(access.tile) : raise(footprint_.tile, pages);
    raise(footprint_.kernel_on_card, round_up(blocks, device::kManagedBlockBytes));
  }
  raise(footprint_.written, live_written_);
  raise(footprint_.mailed, live_mailed_);
  raise(footprint_.in_pages.live, live_in_pages_);
  raise(footprint_.in_blocks.live, live_in_blocks_);
  if (task->kind == TaskKind::host) return raise(footprint_.host_task, in_pages);
  raise(footprint_.in_pages.kernel, in_pages);
  raise(footprint_.in_blocks.kernel, in_blocks);
  raise(footprint_.kernel_on_card, on_card);
}

}  // namespace spillway::schedule
