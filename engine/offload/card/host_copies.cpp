#include "engine/offload/card/host_copies.h"

#include <bit>

namespace spillway::offload {
namespace {

constexpr size_t kMostChunkBytes = 32 * kMiB;

bool is_whole_on_card(const CardStorage& storage) {
  return std::ranges::all_of(storage.chunks, [](const auto& chunk) { return chunk->is_on_card; });
}

}  // namespace

HostCopies::HostCopies(std::mutex& mutex, Orders& orders, const Policy& policy, Pool& host, size_t ram)
    : orders_(orders),
      policy_(policy),
      host_(host),
      ram_(ram),
      pinned_(std::bit_floor(std::clamp(ram / 32, 16 * kPageBytes, 256 * kMiB)), orders),
      disk_(mutex, orders, pinned_, host) {}

void HostCopies::set_ram(size_t ram) {
  ram_ = ram;
  left_to_cpu_ = 0;
  pinned_peak_ = pinned_.bytes();
}

void HostCopies::leave_to_cpu(size_t bytes) {
  left_to_cpu_ = bytes;
  is_squeezed_ = true;
}

size_t HostCopies::share() const {
  const size_t usable = left_over(ram_, host_.lost_bytes());
  if (is_squeezed_) return left_over(usable, left_to_cpu_);
  return std::max(usable - std::clamp(left_to_cpu_, usable / 8, usable / 2), pinned_.slab_bytes());
}

bool HostCopies::keep_to_share() {
  // The share wavers with the process's other memory, which should not have one slab pinned over and over.
  const size_t slabs = (share() + (is_squeezed_ ? 0 : pinned_.slab_bytes() / 2)) / pinned_.slab_bytes();
  if (pinned_.slabs() <= slabs) return true;
  const auto is_beyond = [&](const PinnedMemory::Extent& extent) { return extent.slab >= slabs; };
  for (const auto& [number, storage] : holders_) {
    for (const std::shared_ptr<Chunk>& chunk : storage->chunks) {
      if (std::ranges::any_of(chunk->extents, is_beyond)) evict(*storage, chunk);
    }
  }
  while (pinned_.slabs() > slabs && pinned_.is_last_slab_empty()) pinned_.remove_last_slab();
  host_.lend(pinned_.bytes());
  return pinned_.slabs() <= slabs;
}

void HostCopies::forget(CardStorage& storage) {
  for (const std::shared_ptr<Chunk>& chunk : std::exchange(storage.chunks, {})) {
    chunk->is_abandoned = true;
    if (chunk->disk == Chunk::Disk::idle) pinned_.give_back(chunk->extents);
  }
  holders_.erase(storage.number);
}

void HostCopies::reset(CardStorage& storage) {
  const auto is_new = [](const auto& chunk) { return chunk->is_on_card && !chunk->has_copy(); };
  if (!storage.chunks.empty() && std::ranges::all_of(storage.chunks, is_new)) return;
  forget(storage);
  const size_t most = std::min(pinned_.slab_bytes(), kMostChunkBytes);
  for (size_t offset = 0; offset < storage.bytes; offset += most)
    storage.chunks.push_back(std::make_shared<Chunk>(Chunk{offset, std::min(most, storage.bytes - offset)}));
}

void HostCopies::copy(Lane lane, CardStorage& storage, Chunk& chunk) {
  size_t done = 0;
  for (const PinnedMemory::Extent& extent : chunk.extents) {
    if (lane == Lane::download) {
      orders_.wait(lane, storage.copies, Wait::download_after_upload);
      orders_.wait(lane, extent.slot->users, Wait::download_after_upload);
    }
    const ConstBytes part = extent.pages.first(std::min(extent.pages.size(), chunk.bytes - done));
    const Ticket ticket = orders_.copy(lane, storage.number, chunk.offset + done, part);
    extent.slot->record_use(lane == Lane::download, ticket);
    storage.copies.add(ticket);
    done += part.size();
  }
}

bool HostCopies::save(CardStorage& storage, Time after) {
  for (const std::shared_ptr<Chunk>& chunk : storage.chunks) {
    if (chunk->has_copy()) continue;
    if (!make_room(chunk->pinned_bytes(), after)) return false;
    chunk->extents = pinned_.take(chunk->bytes);
    holders_[storage.number] = &storage;
    copy(Lane::download, storage, *chunk);
  }
  return true;
}

bool HostCopies::load(CardStorage& storage, Time after) {
  for (const std::shared_ptr<Chunk>& chunk : storage.chunks) {
    if (chunk->is_on_card || !chunk->is_pinned()) continue;
    copy(Lane::upload, storage, *chunk);
    chunk->is_on_card = true;
  }
  read(storage, after);
  return is_whole_on_card(storage);
}

bool HostCopies::read(CardStorage& storage, Time after) {
  for (const std::shared_ptr<Chunk>& chunk : storage.chunks) {
    if (chunk->is_on_card || !chunk->extents.empty()) continue;
    if (!make_room(chunk->pinned_bytes(), after)) return false;
    holders_[storage.number] = &storage;
    disk_.read(chunk);
  }
  return true;
}

Time HostCopies::next_need(const CardStorage& storage) const {
  const bool is_awaited = policy_.place(storage.piece) == Place::resident && !is_whole_on_card(storage);
  return is_awaited && policy_.is_pinned(storage.piece) ? policy_.now() : policy_.expected_use(storage.piece);
}

void HostCopies::evict(CardStorage& storage, const std::shared_ptr<Chunk>& chunk) {
  if (chunk->extents.empty() || chunk->disk != Chunk::Disk::idle) return;
  const bool stays_on_card = chunk->is_on_card && policy_.place(storage.piece) == Place::resident;
  chunk->spilled || stays_on_card ? pinned_.give_back(chunk->extents) : disk_.write(chunk);
}

bool HostCopies::make_room(size_t bytes, Time after) {
  const size_t most = share();
  while (pinned_.free_bytes() < bytes && pinned_.bytes() + pinned_.slab_bytes() <= most) {
    host_.lend(pinned_.bytes() + pinned_.slab_bytes());
    pinned_.add_slab();
    pinned_peak_ = std::max(pinned_peak_, pinned_.bytes());
  }
  // Writes run ahead by a window, so that a download seldom waits for one.
  const size_t window = most / 8;
  const size_t unpinned = left_over(most, pinned_.bytes()) / pinned_.slab_bytes() * pinned_.slab_bytes();
  const auto coming = [&] { return unpinned + pinned_.free_bytes() + disk_.writing_bytes(); };
  if (coming() >= bytes + window / 2) return pinned_.free_bytes() >= bytes;

  std::vector<std::pair<Time, uint64_t>> victims;
  for (auto at = holders_.begin(); at != holders_.end();) {
    const auto holds = [](const auto& chunk) { return !chunk->extents.empty(); };
    if (!std::ranges::any_of(at->second->chunks, holds)) {
      at = holders_.erase(at);
      continue;
    }
    if (const Time need = next_need(*at->second); need > after) victims.emplace_back(need, at->first);
    ++at;
  }
  std::ranges::sort(victims, std::greater());
  for (const auto& [need, number] : victims) {
    CardStorage& storage = *holders_.at(number);
    // What the present operation waits for gives way only where nothing else can.
    const size_t wanted = bytes + (need > policy_.now() ? window : 0);
    for (const std::shared_ptr<Chunk>& chunk : storage.chunks) {
      if (coming() < wanted) evict(storage, chunk);
    }
  }
  return pinned_.free_bytes() >= bytes;
}

}  // namespace spillway::offload
