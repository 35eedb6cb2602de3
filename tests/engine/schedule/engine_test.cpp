#include <future>

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"
#include "tests/support/backends.h"
#include "tests/support/dense.h"

namespace spillway::test {
namespace {

/// Random kernels and host tasks on one-row tiles, done both on the queue and at once on plain floats.
class RandomProgram {
 public:
  RandomProgram(unsigned seed, int64_t longest) : seed_(seed), longest_(longest) {}

  void operator()(TaskQueue& queue) {
    std::mt19937 generator(seed_);
    std::vector<Matrix> rows;
    expected_.clear();
    for (size_t tile = 0; tile < kTiles; ++tile) {
      const Dense first = Dense::random(1, 1 + static_cast<int64_t>(generator() % longest_), generator);
      rows.push_back(tiled(queue, first, longest_));
      expected_.emplace_back(first.values.begin(), first.values.end());
    }
    for (int task = 0; task < 60; ++task) {
      const size_t to = generator() % kTiles;
      const size_t from = (to + 1 + generator() % (kTiles - 1)) % kTiles;
      submit_one(generator() % 5, rows[from], expected_[from], rows[to], expected_[to]);
    }
    for (size_t tile = 0; tile < kTiles; ++tile)
      fetch(rows[tile], actual_[tile] = Dense(1, rows[tile].columns().length));
  }

  void expect_in_order_results() const {
    for (size_t tile = 0; tile < kTiles; ++tile) {
      EXPECT_TRUE(all_near(actual_[tile].values, {expected_[tile].begin(), expected_[tile].end()}, 0))
          << "seed " << seed_;
    }
  }

 private:
  static constexpr size_t kTiles = 12;

  static void submit_one(unsigned kind, const Matrix& from, const std::vector<float>& plain_from, Matrix& to,
                         std::vector<float>& plain_to) {
    const int64_t count = std::min(std::ssize(plain_from), std::ssize(plain_to));
    const auto subtract = [count](View<const float> term, View<float> sum) {
      for (int64_t i = 0; i < count; ++i) sum(0, i) -= term(0, i);
    };
    if (kind == 0) {
      fill(to, {}, plain_from[0]);
      std::fill(plain_to.begin(), plain_to.end(), plain_from[0]);
    } else if (kind == 1) {
      to.queue().on_host("subtract", subtract, from.read({}), to.update({}));
      subtract({plain_from.data(), 0}, {plain_to.data(), 0});
    } else {
      submit_kernel<AddTo>(to.queue(), {1, count}, NoSettings(), from.read({}), to.add_to({}));
      for (int64_t i = 0; i < count; ++i) plain_to[i] += plain_from[i];
    }
  }

  unsigned seed_;
  int64_t longest_;
  std::vector<std::vector<float>> expected_;
  std::array<Dense, kTiles> actual_;
};

}  // namespace

TEST_P(EveryBackend, RandomProgramsEqualInOrderExecution) {
  const bool managed = GetParam() == Placement::managed_pool;
  const int64_t longest = managed ? 700'000 : 20'000;
  uint64_t spilled = 0;
  for (unsigned seed = 0; seed < (managed ? 4 : 24); ++seed) {
    RandomProgram program(seed, longest);
    const EngineOptions options{.lookahead = seed % 3 * 40, .run_ahead = seed % 2 * 100};
    spilled += run(seed % 4 * longest * 2, std::ref(program), options).disk_written;
    program.expect_in_order_results();
  }
  EXPECT_GT(spilled, 0);
}

TEST_P(EveryBackend, NothingSpillsWhereEverythingFits) {
  RandomProgram program(1, 20'000);
  EXPECT_EQ(run(kAmpleRoom, std::ref(program)).disk_written, 0);
  program.expect_in_order_results();
}

TEST_P(EveryBackend, AWaitingHostTaskDoesNotHoldUpKernels) {
  std::promise<void> kernel_ran;
  std::future_status seen = std::future_status::timeout;
  run(kAmpleRoom, [&](TaskQueue& queue) {
    const Tile slow(queue, 4);
    const auto wait = [&](View<float>) { seen = kernel_ran.get_future().wait_for(std::chrono::minutes(2)); };
    queue.on_host("wait", wait, slow.overwrite<float>());
    Matrix other(queue, {1, 1}, {8, 8});
    fill(other, {}, 1);
    queue.when_done([&] { kernel_ran.set_value(); });
  });
  EXPECT_EQ(seen, std::future_status::ready);
}

TEST_P(EveryBackend, AFailureCancelsTheRestAndReachesTheCaller) {
  std::atomic<int> ran_afterwards = 0;
  const Program program = [&](TaskQueue& queue) {
    Matrix values(queue, {1, 1}, {8, 8});
    values.set_source({}, [](Bytes) { throw Error("the disk is gone"); });
    const Tile unrelated(queue, 4);
    const auto until_cancelled = [](const TaskContext& task) {
      while (!task.cancelled.requested()) std::this_thread::yield();
    };
    queue.submit({"spin", TaskKind::host, {{unrelated.id(), Mode::overwrite}}, until_cancelled});
    for (int i = 0; i < 100; ++i)
      queue.on_host(
          "count", [&](View<float>) { ++ran_afterwards; }, values.update({}));
  };
  EXPECT_EQ(message_of<Error>([&] { run(kAmpleRoom, program); }), "the disk is gone");
  EXPECT_EQ(ran_afterwards, 0);
}

TEST_P(EveryBackend, ReadingAnUnwrittenTileIsCaught) {
  const Program program = [](TaskQueue& queue) {
    const Tile tile(queue, 4);
    queue.on_host(
        "peek", [](View<const float>) {}, tile.read<float>());
  };
  EXPECT_TRUE(contains(message_of<std::logic_error>([&] { run(kLeastRoom, program); }), "peek"));
}

}  // namespace spillway::test
