#include "engine/offload/spill_file.h"

#include <poll.h>
#include <unistd.h>

namespace spillway::offload {

SpillFile::SpillFile(const std::filesystem::path& folder, sys::Traffic& traffic)
    : file_(sys::File::create_scratch(folder, traffic)), arena_(size_t{1} << 60, 0, schedule::Grain::pages) {}

SpillFile::~SpillFile() {
  for (const Child& child : children_) close(child.pipe);
}

std::shared_ptr<const FilePlace> SpillFile::take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  reap_children();
  const std::vector<schedule::Slot*> slots = take_slots(bytes);
  FilePlace taken{file_, {}};
  for (const schedule::Slot* slot : slots) taken.extents.push_back({slot->offset, slot->bytes});
  const auto give_back = [self = shared_from_this(), slots, number = ++taken_](const FilePlace* place) {
    delete place;
    const std::lock_guard again(self->mutex_);
    for (schedule::Slot* slot : slots) self->retire(slot, number, self->children_.begin());
  };
  return {new FilePlace(std::move(taken)), give_back};
}

std::vector<schedule::Slot*> SpillFile::take_slots(size_t bytes) {
  most_held_ = std::max(most_held_, arena_.live_bytes() + bytes);
  const size_t longest = most_held_ + most_held_ / 8;
  std::vector<schedule::Slot*> slots;
  for (size_t left = bytes; left > 0; left -= slots.back()->bytes) {
    // The largest gap is the one behind the last slot. If the rest does not fit there, other gaps have room for it.
    const bool fits_at_end = arena_.capacity() - arena_.largest_gap() + left <= longest;
    slots.push_back(arena_.try_take({}, fits_at_end ? left : std::min(left, arena_.second_largest_gap())));
  }
  return slots;
}

void SpillFile::keep(const FilePlace& place) {
  const std::lock_guard lock(mutex_);
  for (const FilePlace::Extent& extent : place.extents) kept_.insert(extent.offset);
}

void SpillFile::retire(schedule::Slot* slot, uint64_t number, std::list<Child>::iterator first) {
  if (kept_.contains(slot->offset)) return;
  const auto reader = std::find_if(first, children_.end(), [&](const Child& child) { return number <= child.forked; });
  if (reader == children_.end()) return arena_.free(slot);
  reader->retired.emplace_back(slot, number);
}

void SpillFile::reap_children() {
  for (auto child = children_.begin(); child != children_.end();) {
    const auto looked_at = child++;
    pollfd end{looked_at->pipe, 0, 0};
    if (poll(&end, 1, 0) <= 0) continue;
    for (const auto& [slot, number] : looked_at->retired) retire(slot, number, child);
    close(looked_at->pipe);
    children_.erase(looked_at);
  }
}

void SpillFile::share_with_child(int pipe) {
  const std::lock_guard lock(mutex_);
  reap_children();
  children_.push_back({pipe, taken_});
}

size_t SpillFile::peak() const {
  const std::lock_guard lock(mutex_);
  return arena_.high_water();
}

}  // namespace spillway::offload
