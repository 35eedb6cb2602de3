#include "engine/offload/spill_file.h"

#include <gtest/gtest.h>

#include <random>

#include "engine/offload/piece.h"
#include "tests/support/files.h"

namespace spillway::offload {
namespace {

class OffloadSpillFile : public testing::Test {
 protected:
  /// Leaves a gap of one page between each two of the places that it returns.
  std::vector<std::shared_ptr<const FilePlace>> riddle(size_t gaps) {
    std::vector<std::shared_ptr<const FilePlace>> places(2 * gaps + 1);
    for (auto& place : places) place = spill_->take(kPageBytes);
    for (size_t index = 1; index < places.size(); index += 2) places[index].reset();
    return places;
  }

  test::TemporaryFolder folder_;
  sys::Traffic traffic_;
  std::shared_ptr<SpillFile> spill_ = std::make_shared<SpillFile>(folder_.path(), traffic_);
};

TEST_F(OffloadSpillFile, IsAtMostAnEighthLongerThanWhatItHasHeld) {
  std::mt19937_64 random(0);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  std::vector<std::pair<std::shared_ptr<const FilePlace>, size_t>> places;
  size_t held = 0;
  size_t most_held = 0;
  for (size_t turn = 0; turn < 20'000; ++turn) {
    // The sizes grow, so that few fit where an earlier one was.
    const size_t bytes = (1 + turn / 50 + random() % 8) * kPageBytes;
    while (held + bytes > 32 * kMiB) {
      std::swap(places[random() % places.size()], places.back());
      held -= places.back().second;
      places.pop_back();
    }
    places.emplace_back(spill_->take(bytes), bytes);
    most_held = std::max(most_held, held += bytes);
    ASSERT_LE(spill_->peak(), most_held * 9 / 8) << turn;
  }
}

TEST_F(OffloadSpillFile, APieceThatIsSpreadOverGapsComesBackWhole) {
  const auto neighbours = riddle(16);
  const memory::Mapping mapping(12 * kPageBytes);
  Piece piece{mapping.bytes()};
  for (size_t at = 0; at < piece.pages.size(); ++at) piece.pages[at] = static_cast<std::byte>(at % 251);
  std::vector expected(piece.pages.begin(), piece.pages.end());

  ASSERT_TRUE(piece.evict(*spill_));
  ASSERT_GT(piece.copy->extents.size(), 2U);
  const memory::Mapping other(4 * kPageBytes);
  for (const auto& neighbour : neighbours) {
    if (neighbour) neighbour->write(0, other.bytes().first(kPageBytes));
  }
  EXPECT_TRUE(std::ranges::equal(piece.pages, expected));
  piece.copy->read(7 * kPageBytes, other.bytes());
  EXPECT_TRUE(std::ranges::equal(other.bytes(), piece.pages.subspan(7 * kPageBytes, 4 * kPageBytes)));

  piece.pages[5 * kPageBytes] = expected[5 * kPageBytes] = std::byte{255};
  SparePages spare(kHugePageBytes);
  piece.fetch(spare);
  EXPECT_TRUE(std::ranges::equal(piece.pages, expected));
}

TEST_F(OffloadSpillFile, APlaceThatIsKeptIsNotHandedOutAgain) {
  const uint64_t freed = spill_->take(kPageBytes)->offset();
  std::shared_ptr<const FilePlace> place = spill_->take(kPageBytes);
  ASSERT_EQ(place->offset(), freed);
  spill_->keep(*place);
  place.reset();
  EXPECT_NE(spill_->take(kPageBytes)->offset(), freed);
}

}  // namespace
}  // namespace spillway::offload
