#pragma once

#include "engine/offload/card/disk_queue.h"

namespace spillway::offload {

/// The copies of the card's storages in pinned memory and on the disk. When pinned memory is full, those go to the disk
/// that the card's policy expects to need last.
///
/// A function that returns false has done what it could, and is to be called again once the disk has got further. It
/// takes room only from storages whose next use comes after the time that it is given.
class HostCopies {
 public:
  HostCopies(std::mutex& mutex, Orders& orders, const Policy& policy, Pool& host, size_t ram);

  /// Pinned memory and the CPU's own tensors share `ram`.
  void set_ram(size_t ram);
  /// Leaves at least so much of it to the CPU's tensors now, and from now on as far as half of it goes.
  void leave_to_cpu(size_t bytes);
  /// Unpins what is beyond the present share.
  bool keep_to_share();
  /// Lets the pinned memory grow again after `leave_to_cpu`.
  void resume() { is_squeezed_ = false; }

  /// Gives up its copies, and cuts it into new chunks that are on the card alone.
  void reset(CardStorage& storage);
  /// Gives up its copies for good.
  void forget(CardStorage& storage);

  /// Orders the downloads after which its memory on the card can be freed.
  bool save(CardStorage& storage, Time after);
  /// Orders the uploads that fill its memory on the card, and reads what is on the disk alone.
  bool load(CardStorage& storage, Time after);
  /// Only starts those reads.
  bool read(CardStorage& storage, Time after);

  size_t share() const;
  size_t pinned_peak() const { return pinned_peak_; }
  PinnedMemory& pinned() { return pinned_; }
  DiskQueue& disk() { return disk_; }

 private:
  bool make_room(size_t bytes, Time after);
  void evict(CardStorage& storage, const std::shared_ptr<Chunk>& chunk);
  Time next_need(const CardStorage& storage) const;
  void copy(Lane lane, CardStorage& storage, Chunk& chunk);

  Orders& orders_;
  const Policy& policy_;
  Pool& host_;
  size_t ram_;
  size_t left_to_cpu_ = 0;
  bool is_squeezed_ = false;
  size_t pinned_peak_ = 0;
  std::map<uint64_t, CardStorage*> holders_;  // All that have pinned memory, and some that no longer do.
  PinnedMemory pinned_;
  DiskQueue disk_;
};

}  // namespace spillway::offload
