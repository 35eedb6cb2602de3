#include "engine/offload/pool.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <thread>

#include "tests/support/files.h"

namespace spillway::offload {
namespace {

/// Stands in for a storage of PyTorch's, beside a plain copy of what it should hold.
class PretendStorage {
 public:
  explicit PretendStorage(size_t bytes) : expected(bytes), mapping_(bytes + 64) {
    const auto address = reinterpret_cast<uintptr_t>(data());
    words_ = {1, 1, address, 2, address, 0, bytes};
  }

  static StorageLayout layout() {
    const PretendStorage example(12345);
    return StorageLayout::of(example.owner(), example.words_[2], 12345).value();
  }

  Owner owner() const { return words_.data(); }
  std::byte* data() const { return mapping_.bytes().data() + 64; }
  Operand whole(uint64_t flags = 0) const { return {owner(), data(), expected.size(), flags, 0}; }
  bool is_right() const { return std::memcmp(data(), expected.data(), expected.size()) == 0; }

  void fill(size_t first, size_t bytes, int value) {
    std::memset(data() + first, value, bytes);
    std::memset(&expected[first], value, bytes);
  }

  std::vector<std::byte> expected;

 private:
  memory::Mapping mapping_;
  std::array<uintptr_t, 10> words_{};
};

class OffloadPool : public testing::Test {
 protected:
  static constexpr size_t kRam = 12 * kMiB;

  OffloadPool() { pool_.open({kRam, folder_.path()}); }
  ~OffloadPool() override {
    while (!storages_.empty()) drop(0);
  }

  PretendStorage& make(size_t bytes) {
    pool_.begin({"make", bytes, 0}, {});
    PretendStorage& storage = *storages_.emplace_back(std::make_unique<PretendStorage>(bytes));
    storage.fill(0, bytes, static_cast<int>(storages_.size()));
    pool_.end(std::array{storage.whole()});
    return storage;
  }

  void use(const Operand& operand) {
    pool_.begin({"use", 0, 0}, {&operand, 1});
    pool_.end({});
  }

  void drop(size_t index) {
    pool_.release(storages_[index]->owner());
    storages_.erase(storages_.begin() + static_cast<ptrdiff_t>(index));
  }

  test::TemporaryFolder folder_;
  Pool pool_{PretendStorage::layout()};
  std::vector<std::unique_ptr<PretendStorage>> storages_;
};

TEST_F(OffloadPool, KeepsEveryByteWhetherItHearsOfAWriteOrNot) {
  std::mt19937_64 random(0);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  for (int turn = 0; turn < 400; ++turn) {
    if (storages_.size() < 12) make(10'000 + random() % (5 * kMiB));
    const size_t index = random() % storages_.size();
    PretendStorage& storage = *storages_[index];
    const size_t first = random() % storage.expected.size();
    const size_t bytes = 1 + random() % (storage.expected.size() - first);
    const uint64_t action = random() % 6;
    if (action < 2) use(storage.whole(action == 0 ? Operand::written : 0));
    if (action == 2) use({storage.owner(), storage.data() + first, bytes, 0, 0});
    if (random() % 2 == 0) storage.fill(first, bytes, turn);
    ASSERT_TRUE(storage.is_right()) << turn;
    if (action == 5) drop(index);
  }
  const PoolSummary summary = pool_.summary();
  EXPECT_LE(summary.ram_peak, kRam);
  EXPECT_GT(summary.disk_written, 10 * kRam);
  EXPECT_LE(summary.scratch_peak, summary.live_peak * 5 / 4);
  pool_.close();
  for (const auto& storage : storages_) EXPECT_TRUE(storage->is_right());
}

TEST_F(OffloadPool, LosesNoWriteOfAnotherThread) {
  PretendStorage& shared = make(8 * kMiB);
  const PretendStorage& other = make(8 * kMiB);
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (size_t at = 0; !stop.stop_requested(); at = (at + 4099) % shared.expected.size())
        shared.fill(at, 1, static_cast<int>(shared.expected[at]) + 1);
    });
    for (int turn = 0; turn < 20; ++turn) {
      use(shared.whole());
      use(other.whole());
    }
  }
  EXPECT_TRUE(shared.is_right());
  EXPECT_GT(pool_.summary().disk_read, 4 * kRam);
}

TEST_F(OffloadPool, WritesAnUnchangedTensorOnce) {
  for (int count = 0; count < 8; ++count) make(4 * kMiB);
  for (int turn = 0; turn < 5; ++turn) {
    for (const auto& storage : storages_) use(storage->whole());
  }
  EXPECT_LE(pool_.summary().disk_written, 32 * kMiB);
  EXPECT_GT(pool_.summary().disk_read, 64 * kMiB);
}

TEST_F(OffloadPool, CountsOverlappingOperandsOnceAndLeavesALargeOperationAlone) {
  const PretendStorage& storage = make(8 * kMiB);
  const std::array operands{storage.whole(), Operand{storage.owner(), storage.data() + kMiB, kMiB, 0, 1}};
  EXPECT_EQ(pool_.begin({"large", 5 * kMiB, 0}, operands), 13 * kMiB);
  EXPECT_EQ(pool_.summary().disk_written, 0U);
}

}  // namespace
}  // namespace spillway::offload
