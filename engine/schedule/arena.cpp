#include "engine/schedule/arena.h"

#include <bit>
#include <utility>

namespace spillway::schedule {
namespace {

constexpr size_t kMostCoolingSlots = 1024;

}  // namespace

size_t slot_bytes(size_t tile_bytes, Grain grain) {
  const size_t pages = round_up(std::max<size_t>(tile_bytes, 1), kPageBytes);
  if (grain == Grain::pages) return pages;
  return pages < device::kManagedBlockBytes ? std::bit_ceil(pages) : round_up(pages, device::kManagedBlockBytes);
}

Arena::Arena(size_t capacity, size_t cooling_bytes, Grain grain)
    : capacity_(capacity), most_cooling_bytes_(cooling_bytes), grain_(grain) {
  slots_[0] = {.bytes = capacity};
  gaps_.emplace(capacity, 0);
}

size_t Arena::align(size_t offset, size_t bytes) const {
  return grain_ == Grain::pages ? offset : round_up(offset, std::min(bytes, device::kManagedBlockBytes));
}

Slot* Arena::try_take(TileId tile, size_t bytes, Site site) {
  for (auto at = cooling_.rbegin(); site == Site::warm && at != cooling_.rend(); ++at) {
    Slot& slot = **at;
    if (slot.bytes != bytes || !slot.users.only_compute()) continue;
    cooling_.erase(std::next(at).base());
    cooling_bytes_ -= bytes;
    return occupy(slot, tile);
  }
  const std::optional<size_t> offset = site == Site::longest_idle ? longest_idle_range(bytes) : find_gap(bytes, site);
  return offset ? take_at(tile, *offset, bytes) : nullptr;
}

std::optional<size_t> Arena::find_gap(size_t bytes, Site site) const {
  std::optional<size_t> found;
  for (auto gap = gaps_.lower_bound({bytes, 0}); gap != gaps_.end(); ++gap) {
    const auto [size, offset] = *gap;
    const size_t start = align(site == Site::highest ? offset + size - bytes : offset, bytes);
    if (start + bytes > offset + size) continue;
    if (site != Site::lowest && site != Site::highest) return start;
    if (!found || (site == Site::lowest) == (start < *found)) found = start;
  }
  return found;
}

std::optional<size_t> Arena::longest_idle_range(size_t bytes) {
  std::vector<Slot*> unused = cooling_;
  for (const auto& [size, offset] : gaps_) unused.push_back(&slots_.at(offset));
  const auto last_kernel = [](const Slot* slot) { return slot->users.through[index_of(Lane::compute)]; };
  std::ranges::make_heap(unused, std::greater(), last_kernel);
  ++searches_;
  for (; !unused.empty(); unused.pop_back()) {
    std::ranges::pop_heap(unused, std::greater(), last_kernel);
    if (const std::optional<size_t> offset = join_offered(*unused.back(), bytes, false)) return offset;
  }
  return std::nullopt;
}

std::optional<size_t> Arena::join_offered(Slot& slot, size_t bytes, bool with_gaps) {
  slot.offered_in = searches_;
  const auto can_go = [&](Slots::iterator at) {
    return (with_gaps && at->second.state == Slot::State::gap) || at->second.offered_in == searches_;
  };
  auto first = slots_.find(slot.offset);
  auto last = first;
  while (first != slots_.begin() && can_go(std::prev(first))) --first;
  while (std::next(last) != slots_.end() && can_go(std::next(last))) ++last;
  const size_t start = align(first->first, bytes);
  return start + bytes <= last->second.end() ? std::optional(start) : std::nullopt;
}

Slot* Arena::take_at(TileId tile, size_t offset, size_t bytes) {
  auto gap = std::prev(slots_.upper_bound(offset));
  while (gap->second.state != Slot::State::gap || gap->second.end() < offset + bytes) {
    turn_into_gap(std::ranges::find_if(
        cooling_, [&](const Slot* slot) { return slot->end() > offset && slot->offset < offset + bytes; }));
    gap = std::prev(slots_.upper_bound(offset));
  }
  if (gap->first < offset) gap = split(gap, offset);
  if (gap->second.bytes > bytes) split(gap, offset + bytes);
  gaps_.erase({bytes, offset});
  return occupy(gap->second, tile);
}

Slot* Arena::occupy(Slot& slot, TileId tile) {
  slot.state = Slot::State::live;
  slot.tile = tile;
  slot.writer = {};
  slot.is_draining = false;
  live_bytes_ += slot.bytes;
  high_water_ = std::max(high_water_, slot.end());
  return &slot;
}

Arena::Slots::iterator Arena::split(Slots::iterator gap, size_t offset) {
  Slot& lower = gap->second;
  Slot upper{.offset = offset, .bytes = lower.end() - offset, .users = lower.users};
  gaps_.erase({lower.bytes, lower.offset});
  lower.bytes -= upper.bytes;
  gaps_.emplace(lower.bytes, lower.offset);
  gaps_.emplace(upper.bytes, upper.offset);
  return slots_.emplace_hint(std::next(gap), offset, upper);
}

void Arena::free(Slot* slot) {
  slot->state = Slot::State::cooling;
  live_bytes_ -= slot->bytes;
  (slot->is_draining ? draining_bytes_ : cooling_bytes_) += slot->bytes;
  cooling_.push_back(slot);
  while (cooling_bytes_ > most_cooling_bytes_) turn_into_gap(std::ranges::find(cooling_, false, &Slot::is_draining));
  while (draining_bytes_ > capacity_ / 4) turn_into_gap(std::ranges::find(cooling_, true, &Slot::is_draining));
  if (cooling_.size() > kMostCoolingSlots) turn_into_gap(cooling_.begin());
}

void Arena::finish_cooling() {
  while (!cooling_.empty()) turn_into_gap(std::prev(cooling_.end()));
}

void Arena::turn_into_gap(std::vector<Slot*>::iterator cooling) {
  auto gap = slots_.find((*cooling)->offset);
  cooling_.erase(cooling);
  (std::exchange(gap->second.is_draining, false) ? draining_bytes_ : cooling_bytes_) -= gap->second.bytes;
  gap->second.state = Slot::State::gap;
  const auto absorb_next = [&](Slots::iterator lower) {
    const auto upper = std::next(lower);
    gaps_.erase({lower->second.bytes, lower->first});
    gaps_.erase({upper->second.bytes, upper->first});
    lower->second.bytes += upper->second.bytes;
    lower->second.users.add(upper->second.users);
    slots_.erase(upper);
  };
  if (std::next(gap) != slots_.end() && std::next(gap)->second.state == Slot::State::gap) absorb_next(gap);
  if (gap != slots_.begin() && std::prev(gap)->second.state == Slot::State::gap) absorb_next(--gap);
  gaps_.emplace(gap->second.bytes, gap->first);
}

Arena::Search::Search(Arena& arena, size_t bytes) : arena_(arena), bytes_(bytes) {
  ++arena_.searches_;
  for (Slot* slot : arena_.cooling_) offer(*slot);
}

void Arena::Search::offer(Slot& slot) {
  if (!found_) found_ = arena_.join_offered(slot, bytes_, true);
}

}  // namespace spillway::schedule
