#pragma once

#include <condition_variable>

#include "engine/offload/heap.h"
#include "engine/offload/piece.h"
#include "engine/offload/policy.h"
#include "engine/offload/storage_header.h"
#include "engine/schedule/trace.h"
#include "engine/schedule/workers.h"

namespace spillway::offload {

using Lock = std::unique_lock<std::mutex>;

/// The memory of one or more tensors, cut into pieces.
struct Storage {
  Owner owner = nullptr;
  StorageHeader header;
  uint64_t number = 0;
  std::vector<PieceId> pieces{};  ///< In order. There are none if it is not managed.
  bool is_parameter = false;
  bool is_exposed = false;
};

/// Carries out a policy's moves on threads of its own. Whoever calls it holds the mutex that it is given.
class Mover {
 public:
  Mover(std::mutex& mutex, Policy& policy, StorageLayout layout) : mutex_(mutex), policy_(policy), layout_(layout) {}

  /// Not during a move. `trace` may be null, and the others are while the pool is closed.
  void direct_to(std::shared_ptr<SpillFile> spill, Heap* heap, schedule::Trace* trace);

  PieceId add(const Storage& storage, Piece piece, bool is_resident);
  /// It must not be on the move.
  void remove(PieceId id);
  /// As `Piece::give_back`.
  std::shared_ptr<const FilePlace> give_back(PieceId id);
  /// While it is on the move, only its `pages` may be looked at.
  Piece& piece(PieceId id) { return entries_[id].piece; }
  /// Whether its storage still has the memory that it had.
  bool is_current(PieceId id) const {
    return layout_.read(entries_[id].storage->owner) == entries_[id].storage->header;
  }

  void start(Move move);
  /// Calls off a move that has not begun. Returns whether the piece is at rest.
  bool cancel(PieceId id);
  /// Brings these pieces, or all, to rest. Other threads may take the mutex meanwhile.
  void halt(Lock& lock, const std::vector<PieceId>& pieces);
  void halt_all(Lock& lock);
  /// Until some move has ended.
  void wait(Lock& lock) { ended_.wait(lock); }

  bool is_idle() const { return policy_.held() == policy_.bytes(Place::resident); }
  bool moves_exposed() const { return exposed_moves_ > 0; }
  /// The bytes of pieces that are in memory, with those that are being read.
  size_t present() const { return policy_.held() - policy_.bytes(Place::arriving) + reading_; }

  /// The first failure since the last call, or null.
  std::exception_ptr take_failure() { return std::exchange(failure_, nullptr); }
  void note_failure(const std::exception_ptr& failure) { failure_ = failure_ ? failure_ : failure; }

 private:
  struct Entry {
    Piece piece{};
    const Storage* storage = nullptr;
    uint64_t ticket = 0;  // Of its move, or 0.
    bool is_running = false;
    bool is_exposed = false;
  };

  void run(Move move, uint64_t ticket);
  void finish(PieceId id, bool is_resident);

  std::mutex& mutex_;
  Policy& policy_;
  StorageLayout layout_;
  std::shared_ptr<SpillFile> spill_;
  Heap* heap_ = nullptr;
  schedule::Trace* trace_ = nullptr;
  std::deque<Entry> entries_;
  uint64_t tickets_ = 0;
  size_t exposed_moves_ = 0;
  size_t reading_ = 0;
  std::exception_ptr failure_;
  std::condition_variable ended_;
  schedule::Workers readers_{2};
  schedule::Workers writers_{2};
};

}  // namespace spillway::offload
