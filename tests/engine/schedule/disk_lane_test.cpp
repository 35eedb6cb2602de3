#include "engine/schedule/disk_lane.h"

#include <gtest/gtest.h>

#include "tests/support/rooms.h"

namespace spillway::test {

TEST(DiskLane, JoinsLoadsThatAreReadyAndAdjoin) {
  Scoreboard board;
  DiskLane lane;
  uint64_t added = 0;
  const auto load = [&](size_t page, uint64_t after_kernel = 0) {
    Step step{.action = Action::load, .from = page * kPageBytes, .bytes = kPageBytes - 1};
    step.ticket = {Lane::disk_read, ++added};
    step.waits.add({Lane::compute, after_kernel});
    lane.add(std::move(step), {});
  };
  const auto pages_from = [&](uint64_t ready) {
    std::vector<size_t> pages;
    for (const Step& step : lane.take({Lane::disk_read, ready}, board).steps) pages.push_back(step.from / kPageBytes);
    return pages;
  };
  for (const size_t page : {5, 6, 4, 9}) load(page);
  load(10, 1);
  load(11, 1);
  EXPECT_EQ(pages_from(1), (std::vector<size_t>{4, 5, 6}));
  EXPECT_TRUE(pages_from(2).empty());
  EXPECT_EQ(pages_from(4), std::vector<size_t>{9});
  board.finish({Lane::compute, 1});
  EXPECT_EQ(pages_from(5), (std::vector<size_t>{10, 11}));
}

}  // namespace spillway::test
