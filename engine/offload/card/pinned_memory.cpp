#include "engine/offload/card/pinned_memory.h"

#include <sys/mman.h>

namespace spillway::offload {

void PinnedMemory::order(Order::Kind kind, const Slab& slab) {
  orders_.add(
      {.kind = kind, .address = reinterpret_cast<uintptr_t>(slab.mapping->bytes().data()), .bytes = slab_bytes_});
}

void PinnedMemory::add_slab() {
  Slab slab{std::make_unique<memory::Mapping>(slab_bytes_),
            std::make_unique<schedule::Arena>(slab_bytes_, 0, schedule::Grain::pages)};
  madvise(slab.mapping->bytes().data(), slab_bytes_, MADV_DONTFORK);  // A fork would copy pinned pages at once.
  order(Order::pin, slabs_.emplace_back(std::move(slab)));
}

void PinnedMemory::remove_last_slab() {
  orders_.wait(Lane::host, orders_.everything(), Wait::unpin_after_copies);
  order(Order::unpin, removed_.emplace_back(std::move(slabs_.back())));
  slabs_.pop_back();
}

std::vector<PinnedMemory::Extent> PinnedMemory::take(size_t bytes) {
  std::vector<Extent> extents;
  for (size_t left = round_up(bytes, kPageBytes); left > 0;) {
    const auto fitting = [&](const Slab& slab) { return std::min(slab.arena->largest_gap(), left); };
    const auto slab = std::ranges::max_element(slabs_, {}, fitting);
    schedule::Slot* const slot = slab->arena->try_take({}, fitting(*slab));
    extents.push_back(
        {static_cast<size_t>(slab - slabs_.begin()), slot, slab->mapping->bytes().subspan(slot->offset, slot->bytes)});
    left -= slot->bytes;
    taken_ += slot->bytes;
  }
  return extents;
}

void PinnedMemory::give_back(std::vector<Extent>& extents) {
  for (const Extent& extent : extents) {
    taken_ -= extent.pages.size();
    slabs_[extent.slab].arena->free(extent.slot);
  }
  extents.clear();
}

}  // namespace spillway::offload
