#pragma once

#include <condition_variable>

#include "engine/offload/card/card_storage.h"
#include "engine/offload/pool.h"

namespace spillway::offload {

/// Moves chunks between pinned memory and a spill file, on threads of its own. A transfer starts once the card's copies
/// have left its pages alone. Whoever calls it holds the mutex that it is given.
class DiskQueue {
 public:
  DiskQueue(std::mutex& mutex, Orders& orders, PinnedMemory& pinned, Pool& host)
      : mutex_(mutex), orders_(orders), pinned_(pinned), host_(host) {}

  /// For the chunks that are written from now on. Throws `Error`.
  void open(const std::filesystem::path& scratch);

  /// Into pinned memory, which must have room.
  void read(const std::shared_ptr<Chunk>& chunk);
  /// The chunk gives up its pinned memory afterwards.
  void write(const std::shared_ptr<Chunk>& chunk);
  /// Starts the transfers that the last report allows.
  void start();
  /// Waits a short while for a transfer to end, or orders the wait that lets one start.
  void wait(Lock& lock);
  /// Throws the first `Error` since the last call. A chunk whose transfer failed is where it was before.
  void throw_failure(Lock& lock);

  size_t writing_bytes() const { return writing_bytes_; }
  size_t file_peak() const { return spill_->peak(); }
  sys::Traffic& traffic() { return traffic_; }

 private:
  struct Transfer {
    std::shared_ptr<Chunk> chunk;
    schedule::Waits after;
  };

  void run(const std::shared_ptr<Chunk>& chunk, const std::shared_ptr<SpillFile>& spill);

  std::mutex& mutex_;
  Orders& orders_;
  PinnedMemory& pinned_;
  Pool& host_;
  sys::Traffic traffic_;
  std::shared_ptr<SpillFile> spill_;
  std::deque<Transfer> waiting_;
  size_t running_ = 0;
  size_t writing_bytes_ = 0;
  std::exception_ptr failure_;
  std::condition_variable ended_;
  schedule::Workers readers_{2};
  schedule::Workers writers_{2};
};

}  // namespace spillway::offload
