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
    return lane.add(std::move(step), {});
  };
  const auto take_pages = [&] {
    std::vector<size_t> pages;
    for (const Step& step : lane.take(board).steps) pages.push_back(step.from / kPageBytes);
    return pages;
  };
  for (const size_t page : {5, 6, 4, 9}) EXPECT_EQ(load(page), page == 5);
  load(10, 1);
  load(11, 1);
  EXPECT_EQ(take_pages(), (std::vector<size_t>{4, 5, 6}));
  EXPECT_EQ(take_pages(), std::vector<size_t>{9});
  EXPECT_FALSE(board.surely_done(lane.next().value()));
  board.finish({Lane::compute, 1});
  EXPECT_EQ(take_pages(), (std::vector<size_t>{10, 11}));
  EXPECT_FALSE(load(20)) << "its server has yet to look";
  EXPECT_EQ(take_pages(), std::vector<size_t>{20});
  EXPECT_FALSE(lane.next());
  EXPECT_TRUE(load(21));
}

}  // namespace spillway::test
