// What a pool does about the uses that it is not told of. Saving a model reads every tensor through its pointer, with
// no operation in between, and another program may overwrite the checkpoint that the weights are mapped from.
#include <sys/mman.h>

#include "engine/offload/pool.h"

namespace spillway::offload {

void Pool::watch() {
  constexpr auto kBusyPause = std::chrono::milliseconds(2);
  constexpr auto kIdlePause = std::chrono::milliseconds(50);
  Lock lock(mutex_);
  Clock::time_point tended = Clock::now();
  Clock::time_point collected = tended;
  while (!closing_.wait_for(lock, policy_.bytes(Place::away) > 0 ? kBusyPause : kIdlePause,
                            [this] { return !is_watching_; })) {
    try {
      drop_cached_pages();
      if (Clock::now() - tended < kIdlePause) continue;
      tended = Clock::now();
      rescue_threatened(lock);
      if (tended - collected < std::chrono::seconds(1)) continue;
      collected = tended;
      storages_.collect_abandoned();
      if (!running_) heap_.value().make_room(mover_.present());
    } catch (...) {
      mover_.note_failure(std::current_exception());
    }
  }
}

void Pool::stop_watching() {
  {
    const Lock lock(mutex_);
    is_watching_ = false;
  }
  closing_.notify_all();
  watcher_.reset();
}

void Pool::drop_cached_pages() {
  constexpr int64_t kMostCachedGrowth = 4 * kMiB;
  const Heap& heap = heap_.value();
  const int64_t before = heap.cached_bytes();
  least_cached_ = std::min(least_cached_, before);
  if (before < least_cached_ + kMostCachedGrowth) return;
  // This is quick and needs no freeze, but the kernel declines it for another user's file or a page that is shared.
  storages_.for_each_piece([&](const Storage&, PieceId id) {
    const Piece& piece = mover_.piece(id);
    if (policy_.place(id) == Place::away && piece.shown && mover_.is_current(id))
      madvise(piece.pages.data(), piece.pages.size(), MADV_PAGEOUT);
  });
  traffic_.disk_read += std::max<int64_t>(before - heap.cached_bytes(), 0);
  if (heap.cached_bytes() > least_cached_ + kMostCachedGrowth / 2) audit(false);
  least_cached_ = heap.cached_bytes();
}

void Pool::audit(bool exposed_too) {
  storages_.for_each_piece([&](const Storage& storage, PieceId id) {
    if (policy_.place(id) != Place::away || (storage.is_exposed && !exposed_too) || !mover_.is_current(id)) return;
    const Piece& piece = mover_.piece(id);
    const PageCensus census = piece.shed();
    if (census.written.empty()) traffic_.disk_read += census.cached * kPageBytes;
    if (!census.written.empty() && exposed_too) policy_.settle(id, true);
  });
}

void Pool::rescue_threatened(Lock& lock) {
  const std::shared_ptr<sys::File> file = files_.find_threatened();
  if (!file) return;
  mover_.halt_all(lock);
  const std::shared_ptr<sys::File> copy = files_.rescue(file, options_.scratch);
  storages_.for_each_piece([&](const Storage&, PieceId id) {
    Piece& piece = mover_.piece(id);
    if (!piece.origin || piece.origin->file != file) return;
    const auto moved = std::make_shared<FilePlace>(FilePlace{copy, piece.origin->extents});
    for (auto* place : {&piece.copy, &piece.shown, &piece.origin}) {
      if (*place == piece.origin) *place = moved;
    }
  });
}

}  // namespace spillway::offload
