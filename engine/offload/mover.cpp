#include "engine/offload/mover.h"

namespace spillway::offload {

void Mover::direct_to(std::shared_ptr<SpillFile> spill, Heap* heap, schedule::Trace* trace) {
  heap_ = heap;
  spill_ = std::move(spill);
  trace_ = trace;
}

PieceId Mover::add(const Storage& storage, Piece piece, bool is_resident) {
  const PieceId id = policy_.add(piece.pages.size(), is_resident);
  if (id >= entries_.size()) entries_.resize(id + 1);
  entries_[id] = {std::move(piece), &storage};
  return id;
}

void Mover::remove(PieceId id) {
  policy_.remove(id);
  entries_[id] = {};
}

std::shared_ptr<const FilePlace> Mover::give_back(PieceId id) {
  return entries_[id].piece.give_back(heap_ && heap_->is_scarce() ? &heap_->spare() : nullptr);
}

void Mover::start(Move move) {
  Entry& entry = entries_[move.piece];
  if (move.fetches && !entry.piece.shown) return policy_.settle(move.piece, true);
  entry.ticket = ++tickets_;
  entry.is_exposed = entry.storage->is_exposed;
  exposed_moves_ += entry.is_exposed ? 1 : 0;
  try {
    (move.fetches ? readers_ : writers_).add([this, move, ticket = entry.ticket] { run(move, ticket); });
  } catch (...) {
    cancel(move.piece);
    note_failure(std::current_exception());
  }
}

void Mover::finish(PieceId id, bool is_resident) {
  Entry& entry = entries_[id];
  entry.ticket = 0;
  entry.is_running = false;
  exposed_moves_ -= entry.is_exposed ? 1 : 0;
  policy_.settle(id, is_resident);
  ended_.notify_all();
}

bool Mover::cancel(PieceId id) {
  if (entries_[id].is_running) return false;
  if (entries_[id].ticket != 0) finish(id, policy_.place(id) == Place::leaving);
  return true;
}

void Mover::halt(Lock& lock, const std::vector<PieceId>& pieces) {
  ended_.wait(lock, [&] { return std::ranges::count_if(pieces, [&](PieceId id) { return !cancel(id); }) == 0; });
}

void Mover::halt_all(Lock& lock) {
  ended_.wait(lock, [&] {
    for (PieceId id = 0; id < entries_.size(); ++id) cancel(id);
    return is_idle();
  });
}

void Mover::run(Move move, uint64_t ticket) {
  Lock lock(mutex_);
  Entry& entry = entries_[move.piece];
  if (entry.ticket != ticket) return;
  // Memory that its storage has given up may be another's by now.
  if (!is_current(move.piece)) return finish(move.piece, move.fetches);
  Piece& piece = entry.piece;
  const size_t reads = move.fetches ? piece.pages.size() : 0;
  entry.is_running = true;
  reading_ += reads;
  lock.unlock();
  std::exception_ptr failure;
  try {
    const Clock::time_point start = Clock::now();
    if (move.fetches) piece.fetch(heap_->spare());
    const bool writes = !move.fetches && piece.evict(*spill_);
    if (trace_) {
      trace_->record(move.fetches ? schedule::Lane::disk_read : schedule::Lane::disk_write,
                     move.fetches ? "fetch" : (writes ? "spill" : "drop"), start, Clock::now(), piece.pages.size());
    }
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  reading_ -= reads;
  note_failure(failure);
  finish(move.piece, move.fetches == !failure);
}

}  // namespace spillway::offload
