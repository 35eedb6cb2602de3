#pragma once

#include <span>
#include <vector>

#include "engine/schedule/step.h"

namespace spillway::offload {

using schedule::Lane;
using schedule::Ticket;

/// Why one lane waits for another. The front end passes it on, so that a test can leave out each kind in turn.
enum class Wait : uint8_t {
  download_after_kernels,  ///< They may be writing the storage.
  download_after_upload,   ///< It may be filling the storage, or reading the pinned memory.
  upload_after_kernels,    ///< They may be using the block that the allocator has handed out again.
  kernel_after_upload,
  writing_kernel_after_download,
  free_after_copies,
  disk_after_copies,
  unpin_after_copies,
};

/// One thing for the front end to do with the card. Every field is a word of 64 bits, so that Python can unpack them.
/// An order that is interrupted may be carried out again.
struct Order {
  enum Kind : uint8_t {
    allocate,  ///< `storage` gets its `bytes` on the card.
    free,
    copy,     ///< `bytes` between `offset` in `storage` and `address`, on `lane`. It ends with the event `number`.
    record,   ///< The event `number`, after the kernels so far.
    wait,     ///< `lane` waits for the event `number` of `awaited`. The lane `host` is the calling thread.
    pin,      ///< `bytes` at `address`.
    unpin,    ///< The same.
    trim,     ///< The allocator gives back what it has cached.
    measure,  ///< The next report has the allocator's figures.
    pause,    ///< The operation is waiting for the disk.
    refuse,   ///< The operation needs a budget of `bytes`, and is given up.
  };

  uint64_t kind = pause;
  uint64_t lane = 0;
  uint64_t number = 0;
  uint64_t storage = 0;
  uint64_t offset = 0;
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint64_t awaited = 0;
  uint64_t reason = 0;
};

/// What the front end says whenever it asks for orders.
struct CardReport {
  uint64_t carried_out = 0;  ///< How many orders, in all.
  uint64_t uploaded = 0;     ///< The last event of this lane that is known to have passed.
  uint64_t downloaded = 0;
  uint64_t allocated = 0;  ///< As of the last order to measure.
  uint64_t reserved = 0;
};

/// The orders that are yet to be carried out, and what each lane already knows of the others.
class Orders {
 public:
  void take(const CardReport& report);
  std::span<const Order> pending() const { return pending_; }
  void add(const Order& order) { pending_.push_back(order); }

  /// `lane` is that of uploads or of downloads. The copy comes after the kernels so far.
  Ticket copy(Lane lane, uint64_t storage, size_t offset, ConstBytes pinned);
  /// It orders nothing if the lane is known to be past that already.
  void wait(Lane lane, Ticket ticket, Wait reason);
  void wait(Lane lane, const schedule::Waits& copies, Wait reason);
  /// Kernels may have been launched since the last copy.
  void note_kernels() { has_new_kernels_ = true; }

  bool has_passed(const schedule::Waits& copies) const;
  /// Whether the next kernel comes after them as it is.
  bool is_behind_kernels(const schedule::Waits& copies) const;
  schedule::Waits everything() const { return {.through = issued_}; }

 private:
  std::vector<Order> pending_;
  uint64_t carried_out_ = 0;
  std::array<uint64_t, schedule::kLaneCount> issued_{};
  std::array<schedule::Waits, schedule::kLaneCount> awaited_{};
  schedule::Waits passed_;
  bool has_new_kernels_ = true;
};

}  // namespace spillway::offload
