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
  schedule::Slot* const slot = arena_.try_take({}, bytes);
  const auto give_back = [self = shared_from_this(), slot, number = ++taken_](const FilePlace* place) {
    delete place;
    const std::lock_guard again(self->mutex_);
    self->retire(slot, number, self->children_.begin());
  };
  return {new FilePlace{file_, slot->offset}, give_back};
}

void SpillFile::retire(schedule::Slot* slot, uint64_t number, std::list<Child>::iterator first) {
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
