#pragma once

#include <list>
#include <mutex>
#include <set>

#include "engine/offload/pages.h"
#include "engine/schedule/arena.h"

namespace spillway::offload {

/// The scratch file of evicted pieces. A slot that a forked child may still read is not used again until it has ended.
class SpillFile : public std::enable_shared_from_this<SpillFile> {
 public:
  SpillFile(const std::filesystem::path& folder, sys::Traffic& traffic);
  ~SpillFile();

  /// The place is free again when the last pointer to it has gone. It is one slot, or several where one would make the
  /// file over an eighth longer than the most that it has held. Any thread may call this.
  std::shared_ptr<const FilePlace> take(size_t bytes);

  /// Keeps the slots of this place from ever being used again.
  void keep(const FilePlace& place);

  /// Keeps the present slots from being used again, as long as any process holds the other end of this pipe.
  void share_with_child(int pipe);

  /// The greatest length that it has had.
  size_t peak() const;

 private:
  struct Child {
    int pipe;
    uint64_t forked;  // How many places had been taken by then.
    std::vector<std::pair<schedule::Slot*, uint64_t>> retired{};
  };

  std::vector<schedule::Slot*> take_slots(size_t bytes);
  void retire(schedule::Slot* slot, uint64_t number, std::list<Child>::iterator first);
  void reap_children();

  std::shared_ptr<sys::File> file_;
  mutable std::mutex mutex_;
  schedule::Arena arena_;
  uint64_t taken_ = 0;
  size_t most_held_ = 0;
  std::set<uint64_t> kept_;    // The offsets of slots.
  std::list<Child> children_;  // Oldest first.
};

}  // namespace spillway::offload
