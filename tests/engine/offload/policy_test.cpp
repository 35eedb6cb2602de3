#include "engine/offload/policy.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace spillway::offload {
namespace {

/// An operation of a made-up program, whose tensors are numbered.
struct Call {
  uint64_t signature;
  std::vector<int> reads;
  int result = -1;
  std::vector<int> frees{};
};

/// Runs calls through a policy. Its moves end in a seeded order, and some of them fail.
class Program {
 public:
  Program(size_t limit, size_t window, uint64_t seed, double failures = 0)
      : limit_(limit), window_(window), random_(seed), fails_(failures) {}

  void run(const Call& call, const std::function<size_t(int)>& bytes_of) {
    policy_.begin(call.signature, true, call.result < 0 ? 0 : bytes_of(call.result));
    for (size_t operand = 0; operand < call.reads.size(); ++operand)
      policy_.use(pieces_.at(call.reads[operand]), operand, true);
    const size_t allowed = std::max({limit_, policy_.needed(), policy_.held()});
    for (start_moves(); !policy_.is_ready(limit_); start_moves()) {
      ASSERT_FALSE(moving_.empty()) << "it waits for nothing";
      ASSERT_LE(policy_.held(), allowed);
      ++waits;
      end_move(random_() % moving_.size());
    }
    ASSERT_LE(policy_.committed(), std::max(limit_, policy_.needed()));
    for (const int tensor : call.reads) ASSERT_EQ(policy_.place(pieces_.at(tensor)), Place::resident);
    while (!moving_.empty() && (fails_.p() == 0 || random_() % 2 == 0)) end_move(random_() % moving_.size());
    policy_.end();
    if (call.result >= 0) policy_.use(add(call.result, bytes_of(call.result)), call.reads.size(), false);
    for (const int tensor : call.frees) free(tensor);
    size_t live = 0;
    for (const auto& [tensor, piece] : pieces_) live += sizes_[piece];
    ASSERT_EQ(policy_.live(), live);
  }

  PieceId add(int tensor, size_t bytes, bool is_resident = true) {
    const PieceId piece = pieces_[tensor] = policy_.add(bytes, is_resident);
    sizes_[piece] = bytes;
    return piece;
  }

  size_t read = 0;
  size_t waits = 0;

 private:
  void start_moves() {
    for (const Move move : policy_.plan(limit_, window_)) {
      ASSERT_EQ(std::ranges::count(moving_, move.piece, &Move::piece), 0);
      read += move.fetches ? sizes_[move.piece] : 0;
      moving_.push_back(move);
    }
  }

  void end_move(size_t index) {
    policy_.settle(moving_[index].piece, moving_[index].fetches != fails_(random_));
    moving_.erase(moving_.begin() + static_cast<ptrdiff_t>(index));
  }

  void free(int tensor) {
    const PieceId piece = pieces_.extract(tensor).mapped();
    if (const auto move = std::ranges::find(moving_, piece, &Move::piece); move != moving_.end())
      end_move(move - moving_.begin());
    policy_.remove(piece);
  }

  size_t limit_;
  size_t window_;
  std::mt19937_64 random_;
  std::bernoulli_distribution fails_;
  Policy policy_;
  std::map<int, PieceId> pieces_;
  std::map<PieceId, size_t> sizes_;
  std::vector<Move> moving_;
};

size_t one_byte(int /*tensor*/) { return 1; }

/// Weights are numbered from 0, and the activation of each layer is 1000 more.
std::vector<Call> training_step(int layers) {
  std::vector<Call> calls;
  calls.reserve(static_cast<size_t>(layers) * 3);
  for (int layer = 0; layer < layers; ++layer)
    calls.push_back(
        {chained(1, layer), layer > 0 ? std::vector{layer, 999 + layer} : std::vector{layer}, 1000 + layer});
  for (int layer = layers; layer-- > 0;)
    calls.push_back({chained(2, layer), {layer, 1000 + layer}, -1, {1000 + layer}});
  for (int layer = 0; layer < layers; ++layer) calls.push_back({chained(3, layer), {layer}});
  return calls;
}

TEST(OffloadPolicy, KeepsTheLimitAndServesEveryOperationOfRandomPrograms) {
  for (uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const size_t limit = 20 + random() % 400;
    Program program(limit, limit / (1 + random() % 8), seed, 0.1);
    std::vector<int> alive;
    for (int tensor = 0; tensor < 300 && !HasFailure(); ++tensor) {
      Call call{random() % 5, {}, tensor};
      std::ranges::sample(alive, std::back_inserter(call.reads), static_cast<int>(random() % 4), random);
      std::ranges::sample(alive, std::back_inserter(call.frees), static_cast<int>(random() % 5 / 2), random);
      for (const int dead : call.frees) std::erase(alive, dead);
      alive.push_back(tensor);
      program.run(call, [&](int number) { return 1 + chained(seed, number) % 40; });
    }
  }
}

TEST(OffloadPolicy, MovesNothingWhileAllFits) {
  Program program(81, 20, 0);
  for (int layer = 0; layer < 30; ++layer) program.add(layer, 1);
  for (int step = 0; step < 3; ++step) {
    for (const Call& call : training_step(30)) program.run(call, one_byte);
  }
  EXPECT_EQ(program.read, 0U);
}

TEST(OffloadPolicy, ReadsLessThanEverythingOfACycleWhereAgeAloneWouldFail) {
  constexpr size_t kWeights = 100;
  constexpr size_t kLimit = 60;
  Program program(kLimit, 0, 0);
  for (size_t weight = 0; weight < kWeights; ++weight) program.add(static_cast<int>(weight), 1, false);
  for (int step = 0; step < 6; ++step) {
    program.read = 0;
    for (size_t weight = 0; weight < kWeights; ++weight) program.run({weight, {static_cast<int>(weight)}}, one_byte);
    if (step >= 2) {
      EXPECT_LE(program.read, kWeights - kLimit + 1) << step;  // Belady's bound.
    }
  }
}

TEST(OffloadPolicy, FetchesAheadOnceItHasSeenAStep) {
  std::map<size_t, size_t> waits;
  for (const size_t window : {0, 8}) {
    Program program(32, window, 0);
    for (int layer = 0; layer < 50; ++layer) program.add(layer, 1, false);
    for (int step = 0; step < 4; ++step) {
      program.waits = 0;
      for (const Call& call : training_step(50)) program.run(call, one_byte);
    }
    waits[window] = program.waits;
  }
  EXPECT_GT(waits[0], 100U);
  EXPECT_EQ(waits[8], 0U);
}

TEST(OffloadHistory, FindsItsPlaceAgainAfterAnInterruption) {
  History history;
  History::Use last;
  const auto step = [&] {
    history.begin(1, true, 0, 0);
    const std::optional<Time> next = history.use(0, last);
    for (const uint64_t signature : {2, 3, 4}) history.begin(signature, false, 0, 0);
    history.use(0, last);
    return next.value_or(0);
  };
  EXPECT_EQ(step(), 0U);
  EXPECT_EQ(step(), 8U);
  // It is longer than the history, which then has to forget the steps.
  for (uint64_t other = 0; other < 100'000; ++other) history.begin(100 + other, true, 0, 0);
  EXPECT_EQ(step(), 0U);
  history.begin(5, true, 0, 0);
  const Time start = history.now();
  EXPECT_EQ(step(), start + 4);
}

}  // namespace
}  // namespace spillway::offload
