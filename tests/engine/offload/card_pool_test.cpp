#include "engine/offload/card/card_pool.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "tests/support/files.h"

namespace spillway::offload {
namespace {

using schedule::index_of;

/// A card whose three streams, that of the kernels too, run as late as their events allow or at random moments before.
/// Its memory is one heap, so a freed block goes to the next storage that asks.
class LateCard {
 public:
  LateCard(CardPool& pool, size_t vram, uint32_t seed, std::optional<Wait> left_out)
      : pool_(pool), memory_(vram), blocks_(vram, 0, schedule::Grain::pages), random_(seed), left_out_(left_out) {}

  /// Returns whether the operation was admitted.
  bool obey() {
    bool is_refused = false;
    for (std::span<const Order> orders; !(orders = pool_.advance(report_)).empty();) {
      for (const Order& order : orders) {
        is_refused = is_refused || order.kind == Order::refuse;
        carry_out(order);
        ++report_.carried_out;
      }
    }
    return !is_refused;
  }

  void allocate(uint64_t storage, size_t bytes) {
    // Pages are remapped on a real card, so its free memory is never too scattered.
    for (size_t page = 0; page < round_up(bytes, kPageBytes); page += kPageBytes) {
      schedule::Slot* const slot = blocks_.try_take({}, kPageBytes, schedule::Site::lowest);
      if (!slot) throw std::runtime_error("the card is full");
      pages_[storage].push_back(slot);
    }
  }

  void free(uint64_t storage) {
    for (schedule::Slot* slot : pages_[storage]) blocks_.free(slot);
    pages_.erase(storage);
  }

  /// The front end keeps a storage until its copies have ended.
  void finish_copies() {
    for (const Lane lane : {Lane::upload, Lane::download}) run_through(lane, stream(lane).issued);
  }

  void launch(uint64_t storage, const std::function<void(Bytes)>& kernel) {
    enqueue(Lane::compute, [kernel, pages = pages_of(storage)] { std::ranges::for_each(pages, kernel); });
  }

  void synchronize() { run_through(Lane::compute, stream(Lane::compute).issued); }

 private:
  struct Stream {
    std::deque<std::function<void()>> queue;
    uint64_t issued = 0;
    uint64_t done = 0;
    std::map<uint64_t, uint64_t> events;  // The step with which each ends.
  };

  Stream& stream(Lane lane) { return streams_[index_of(lane)]; }

  std::vector<Bytes> pages_of(uint64_t storage) {
    std::vector<Bytes> pages;
    for (const schedule::Slot* slot : pages_.at(storage)) pages.emplace_back(&memory_[slot->offset], kPageBytes);
    return pages;
  }

  void enqueue(Lane lane, std::function<void()> step) {
    stream(lane).queue.push_back(std::move(step));
    ++stream(lane).issued;
    const Lane eager = schedule::kStreamLanes[random_() % 3];
    if (random_() % 8 == 0) run_through(eager, stream(eager).issued - random_() % (stream(eager).queue.size() + 1));
  }

  void run_through(Lane lane, uint64_t step) {
    for (Stream& one = stream(lane); one.done < step; ++one.done) {
      const std::function<void()> next = std::move(one.queue.front());
      one.queue.pop_front();
      next();
    }
  }

  void copy(const Order& order) {
    const auto lane = static_cast<Lane>(order.lane);
    enqueue(lane, [order, lane, pages = pages_of(order.storage)] {
      auto* const pinned = reinterpret_cast<std::byte*>(order.address);  // NOLINT(performance-no-int-to-ptr)
      for (size_t at = 0; at < order.bytes; at += kPageBytes) {
        std::byte* const page = pages[(order.offset + at) / kPageBytes].data();
        std::memcpy(lane == Lane::upload ? page : pinned + at, lane == Lane::upload ? pinned + at : page, kPageBytes);
      }
    });
    stream(lane).events[order.number] = stream(lane).issued;
  }

  void wait(const Order& order) {
    const auto awaited = static_cast<Lane>(order.awaited);
    const bool is_kept = static_cast<Wait>(order.reason) != left_out_;
    const auto run = [this, awaited, step = is_kept ? stream(awaited).events.at(order.number) : 0] {
      run_through(awaited, step);
    };
    if (static_cast<Lane>(order.lane) != Lane::host) return enqueue(static_cast<Lane>(order.lane), run);
    run();
    uint64_t& passed = awaited == Lane::upload ? report_.uploaded : report_.downloaded;
    passed = std::max(passed, order.number);
  }

  void carry_out(const Order& order) {
    if (order.kind == Order::allocate) allocate(order.storage, order.bytes);
    if (order.kind == Order::free) free(order.storage);
    if (order.kind == Order::copy) copy(order);
    if (order.kind == Order::record) stream(Lane::compute).events[order.number] = stream(Lane::compute).issued;
    if (order.kind == Order::wait) wait(order);
    if (order.kind == Order::measure) report_.allocated = report_.reserved = blocks_.live_bytes();
  }

  CardPool& pool_;
  std::vector<std::byte> memory_;
  schedule::Arena blocks_;
  std::map<uint64_t, std::vector<schedule::Slot*>> pages_;
  std::array<Stream, schedule::kLaneCount> streams_;
  std::minstd_rand random_;
  std::optional<Wait> left_out_;
  CardReport report_;
};

StorageLayout any_layout() {
  const std::array<uintptr_t, 10> example{1, 1, 64, 2, 64, 0, 99};
  return StorageLayout::of(example.data(), 64, 99).value();
}

std::function<void(Bytes)> checking_kernel(size_t& faults, std::optional<int> before, std::optional<int> after) {
  return [&faults, before, after](Bytes page) {
    faults += before && (std::to_integer<int>(page.front()) != *before || page.back() != page.front()) ? 1 : 0;
    if (after) std::memset(page.data(), *after, page.size());
  };
}

/// Runs a loop of random operations with a few slips, and counts the pages that a kernel found wrong.
size_t count_faults(uint32_t seed, std::optional<Wait> left_out = std::nullopt) {
  constexpr size_t kVram = 2 * kMiB;
  constexpr size_t kStorages = 24;
  const test::TemporaryFolder folder;
  Pool host(any_layout());
  CardPool pool(host, {kVram, kPageBytes, (seed % 3 + 1) * kMiB / 2, folder.path()});
  LateCard card(pool, kVram, seed, left_out);
  std::minstd_rand random(seed);
  std::vector<CardOperand> storages(kStorages);
  std::vector<std::optional<int>> values(kStorages);
  std::vector<std::pair<size_t, uint64_t>> loop(40);
  for (auto& [place, flags] : loop) std::tie(place, flags) = std::pair(random() % kStorages, random() % 2);
  size_t faults = 0;
  for (uint64_t time = 0, place_in_loop = 0; time < 600; ++time) {
    place_in_loop += random() % 24 == 0 ? random() : 1;
    const auto [place, flags] = loop[place_in_loop % loop.size()];
    CardOperand& storage = storages[place];
    const bool is_new = storage.bytes == 0 || random() % 50 == 0;
    if (is_new) {
      if (storage.bytes > 0) card.finish_copies();
      pool.release(storage.storage);
      card.free(storage.storage);
      values[place].reset();
      storage = {time + 1, (16 + random() % 150) * kPageBytes, 0, 0};
    }
    storage.flags = flags | (place % 2 == 0 ? Operand::parameter : 0);
    pool.begin({"use", is_new ? storage.bytes : 0, 0}, {&storage, is_new ? 0U : 1U});
    EXPECT_TRUE(card.obey());
    if (is_new) card.allocate(storage.storage, storage.bytes);
    const std::optional<int> before = values[place];
    const bool writes = is_new || storage.has(Operand::written);
    if (writes) values[place] = static_cast<int>(time % 255);
    card.launch(storage.storage, checking_kernel(faults, before, writes ? values[place] : std::nullopt));
    pool.end({&storage, is_new ? 1U : 0U});
  }
  card.synchronize();
  EXPECT_GT(pool.summary().disk_read, kVram);
  return faults;
}

TEST(CardPool, EveryKernelFindsItsDataInAnyOrderOfTheStreams) {
  for (uint32_t seed = 1; seed <= 6; ++seed) EXPECT_EQ(count_faults(seed), 0U) << seed;
}

TEST(CardPool, DataIsWrongWithoutAWaitBetweenStreams) {
  for (const Wait wait :
       {Wait::download_after_kernels, Wait::upload_after_kernels, Wait::kernel_after_upload, Wait::free_after_copies}) {
    EXPECT_GT(count_faults(1, wait), 0U) << static_cast<int>(wait);
  }
}

/// Pinned memory has room for one storage. That is fetched ahead, and then gives up its copy to a second one.
TEST(CardPool, ADownloadWaitsForAnUploadThatNoKernelHasWaitedFor) {
  constexpr size_t kBytes = 16 * kPageBytes;
  for (const bool is_same_storage : {false, true}) {
    std::mutex mutex;
    Orders orders;
    Policy policy;
    Pool host(any_layout());
    HostCopies copies(mutex, orders, policy, host, is_same_storage ? 3 * kBytes : kBytes);
    CardStorage fetched{1, kBytes, policy.add(kBytes, true)};
    CardStorage other{2, kBytes, policy.add(kBytes, true)};
    copies.reset(fetched);
    copies.reset(other);
    if (is_same_storage) copies.pinned().add_slab();
    std::vector<PinnedMemory::Extent> elsewhere = copies.pinned().take(is_same_storage ? kBytes : 0);
    ASSERT_TRUE(copies.save(fetched, 0));
    fetched.chunks[0]->is_on_card = false;
    ASSERT_TRUE(copies.load(fetched, 0));
    if (is_same_storage) {  // It is evicted again unused, into memory that no upload has read.
      std::swap(elsewhere, fetched.chunks[0]->extents);
      copies.pinned().give_back(fetched.chunks[0]->extents);
    }
    const size_t before = orders.pending().size();
    ASSERT_TRUE(copies.save(is_same_storage ? fetched : other, 0));
    const Order& first = orders.pending()[before];
    EXPECT_EQ(std::tuple(first.kind, first.lane, first.awaited, first.number),
              std::tuple(Order::wait, index_of(Lane::download), index_of(Lane::upload), 1));
  }
}

}  // namespace
}  // namespace spillway::offload
