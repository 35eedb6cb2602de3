#include "apps/jobs/compute/block_cache.h"

#include <cstring>
#include <utility>

#include "datasets/io/lanes.h"
#include "engine/core/box_copy.h"
#include "engine/core/lists.h"
#include "engine/memory/set_up_pass.h"

namespace spillway::jobs {

std::optional<BlockCache::Size> BlockCache::Size::within(size_t room, const labels::StoredArray& array,
                                                         const ReadSurvey& survey, int threads) {
  constexpr size_t kCacheLine = 64;
  const int64_t elements = survey.most_elements_in(survey.block());
  Size size{static_cast<size_t>(survey.most_blocks_in_use()),
            round_up(elements * size_of(array.info().type), kCacheLine), 1,
            round_up(std::max(array.box_workspace_bytes(elements), kPageBytes), kPageBytes)};
  if (size.bytes() > room) return std::nullopt;
  const size_t blocks = survey.uses().size();
  size.lanes = std::min({1 + (room - size.bytes()) / (size.lane_bytes + size.slot_bytes), blocks,
                         static_cast<size_t>(std::min(threads, io::kReadsInFlight))});
  // Reads run several at a time, and so some blocks come before others have gone.
  const auto ahead =
      static_cast<size_t>(io::kReadsInFlight * volume_of(cells_under(survey.main_read(), survey.block())));
  size.slots = std::min(blocks, size.slots + std::min(ahead, (room - size.bytes()) / size.slot_bytes));
  return size;
}

BlockCache::BlockCache(labels::StoredArray& array, const ReadSurvey& survey, Size size, memory::Host& host)
    : array_(array),
      survey_(survey),
      size_(size),
      is_dry_(host.omitted.has_value()),
      memory_(host.ram, size.bytes(), "decoded chunks") {
  std::byte* const start = memory_.bytes().data();
  for (size_t lane = 0; lane < size.lanes; ++lane) free_lanes_.push_back(start + lane * size.lane_bytes);
  for (size_t slot = size.slots; slot-- > 0;)
    free_slots_.push_back(start + size.lanes * size.lane_bytes + slot * size.slot_bytes);
  if (is_dry_) sample_loads(host);
}

/// A dry run times a few reads and takes all to be like them, but here the first would do the work of the others.
/// So it prices the blocks by themselves, and its reads only fill their tiles.
void BlockCache::sample_loads(memory::Host& host) {
  memory::SetUpPass pass(host, static_cast<int64_t>(survey_.elements_touched()));
  std::vector<int64_t> numbers = keys_of(survey_.uses());
  std::ranges::sort(numbers);
  int64_t done = 0;
  for (size_t turn = 0; static_cast<double>(done) < survey_.elements_touched() && pass.goes_on_after(done); ++turn) {
    const Box block = survey_.box_of(numbers[turn % numbers.size()]);
    array_.read_box(block, {free_slots_.back(), volume_of(block) * size_of(array_.info().type)},
                    {free_lanes_.back(), size_.lane_bytes});
    done += volume_of(block);
  }
}

void BlockCache::read(const Box& box, Bytes out) {
  if (is_dry_) return static_cast<void>(std::memset(out.data(), 0, out.size()));
  // Threads often want the same blocks. Each passes over those that another is decoding, and so they share the work.
  std::vector<Box> later;
  for_each_cell(box, survey_.block(), [&](const Box& part) {
    if (!take(part, box, out, false)) later.push_back(part);
  });
  for (const Box& part : later) take(part, box, out, true);
}

bool BlockCache::take(const Box& part, const Box& box, Bytes out, bool waits) {
  const int64_t number = survey_.number_of(part);
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[number];
  const auto can_load = [&] { return !free_lanes_.empty() && !(free_slots_.empty() && idle_.empty()); };
  changed_.wait(lock, [&] { return entry.is_loading ? !waits : entry.values || can_load(); });
  if (entry.is_loading) return false;
  if (!entry.values) {
    load(number, entry, lock);
  } else if (entry.readers == 0) {
    idle_.erase(entry.place);
  }
  ++entry.readers;
  const std::byte* const values = entry.values;
  lock.unlock();
  copy_overlap(values, survey_.box_of(number), out.data(), box, size_of(array_.info().type));
  lock.lock();
  entry.elements_taken += volume_of(part);
  if (--entry.readers > 0) return true;
  if (entry.elements_taken < survey_.uses().at(number).elements) {
    entry.place = idle_.insert(idle_.end(), number);
  } else {
    free_slots_.push_back(std::exchange(entry.values, nullptr));
  }
  if (free_slots_.size() + idle_.size() == 1) changed_.notify_all();
  return true;
}

void BlockCache::load(int64_t number, Entry& entry, std::unique_lock<std::mutex>& lock) {
  if (free_slots_.empty()) {
    free_slots_.push_back(std::exchange(entries_.at(idle_.front()).values, nullptr));
    idle_.pop_front();
  }
  std::byte* const slot = free_slots_.back();
  std::byte* const lane = free_lanes_.back();
  free_slots_.pop_back();
  free_lanes_.pop_back();
  entry.is_loading = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    const Box block = survey_.box_of(number);
    array_.read_box(block, {slot, volume_of(block) * size_of(array_.info().type)}, {lane, size_.lane_bytes});
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  entry.is_loading = false;
  free_lanes_.push_back(lane);
  changed_.notify_all();
  if (!failure) return static_cast<void>(entry.values = slot);
  free_slots_.push_back(slot);
  std::rethrow_exception(failure);
}

}  // namespace spillway::jobs
