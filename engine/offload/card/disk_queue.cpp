#include "engine/offload/card/disk_queue.h"

namespace spillway::offload {

void DiskQueue::open(const std::filesystem::path& scratch) {
  spill_ = std::make_shared<SpillFile>(scratch, traffic_);
  traffic_.disk_read = traffic_.disk_written = 0;
}

void DiskQueue::read(const std::shared_ptr<Chunk>& chunk) {
  chunk->extents = pinned_.take(chunk->bytes);
  chunk->disk = Chunk::Disk::reading;
  Transfer& transfer = waiting_.emplace_back(Transfer{chunk, {}});
  for (const PinnedMemory::Extent& extent : chunk->extents) transfer.after.add(extent.slot->users);
}

void DiskQueue::write(const std::shared_ptr<Chunk>& chunk) {
  chunk->disk = Chunk::Disk::writing;
  writing_bytes_ += chunk->pinned_bytes();
  Transfer& transfer = waiting_.emplace_back(Transfer{chunk, {}});
  for (const PinnedMemory::Extent& extent : chunk->extents) transfer.after.add(extent.slot->writer);
}

void DiskQueue::start() {
  for (auto at = waiting_.begin(); at != waiting_.end();) {
    if (!orders_.has_passed(at->after)) {
      ++at;
      continue;
    }
    schedule::Workers& workers = at->chunk->disk == Chunk::Disk::reading ? readers_ : writers_;
    workers.add([this, chunk = at->chunk, spill = spill_] { run(chunk, spill); });
    ++running_;
    at = waiting_.erase(at);
  }
}

void DiskQueue::run(const std::shared_ptr<Chunk>& chunk, const std::shared_ptr<SpillFile>& spill) {
  const bool reads = chunk->disk == Chunk::Disk::reading;
  std::shared_ptr<const FilePlace> place = chunk->spilled;
  std::exception_ptr failure;
  try {
    const Clock::time_point start = Clock::now();
    if (!reads) place = spill->take(chunk->pinned_bytes());
    size_t first = 0;
    for (const PinnedMemory::Extent& extent : chunk->extents) {
      reads ? place->read(first, extent.pages) : place->write(first, extent.pages);
      first += extent.pages.size();
    }
    host_.record(reads ? Lane::disk_read : Lane::disk_write, reads ? "fetch" : "spill", start, Clock::now(),
                 chunk->pinned_bytes());
  } catch (...) {
    failure = std::current_exception();
  }
  const Lock lock(mutex_);
  if (!reads) writing_bytes_ -= chunk->pinned_bytes();
  if (!failure) chunk->spilled = place;
  if (chunk->is_abandoned || reads == static_cast<bool>(failure)) pinned_.give_back(chunk->extents);
  chunk->disk = Chunk::Disk::idle;
  failure_ = failure_ ? failure_ : failure;
  --running_;
  ended_.notify_all();
}

void DiskQueue::wait(Lock& lock) {
  // The front end must come back in time to see Ctrl-C, and to report the copies that other transfers wait for.
  if (running_ > 0) ended_.wait_for(lock, std::chrono::milliseconds(waiting_.empty() ? 50 : 1));
  if (running_ == 0 && !waiting_.empty()) orders_.wait(Lane::host, waiting_.front().after, Wait::disk_after_copies);
}

void DiskQueue::throw_failure(Lock& lock) {
  if (!failure_) return;
  ended_.wait(lock, [this] { return running_ == 0; });  // The others are likely to have the same cause.
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace spillway::offload
