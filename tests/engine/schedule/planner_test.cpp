// Properties of plans, on seeded random streams and budgets.
#include <gtest/gtest.h>

#include <algorithm>

#include "engine/device/cpu/cpu_device.h"
#include "engine/schedule/layout.h"
#include "tests/engine/schedule/plan_checker.h"
#include "tests/support/rooms.h"

namespace spillway::test {
namespace {

TaskStream random_stream(std::mt19937& generator, size_t largest_tile) {
  TaskStream stream;
  std::vector<bool> written;
  for (size_t tiles = 4 + generator() % 30; tiles > 0; --tiles) {
    stream.tiles.push_back({1 + generator() % (largest_tile >> generator() % 5), generator() % 3 == 0});
    written.push_back(stream.tiles.back().has_source);
  }
  for (int tasks = 0; tasks < 80; ++tasks) {
    auto& task = stream.tasks.emplace_back();
    task.kind = generator() % 4 == 0 ? TaskKind::host : TaskKind::compute;
    std::set<size_t> tiles;
    for (size_t count = 1 + generator() % 4; count > 0; --count) tiles.insert(generator() % written.size());
    for (const size_t tile : tiles) {
      constexpr std::array kModes{Mode::read, Mode::read, Mode::update, Mode::overwrite};
      task.accesses.emplace_back(tile, written[tile] ? kModes[generator() % kModes.size()] : Mode::overwrite);
      written[tile] = true;
    }
  }
  return stream;
}

Footprint footprint_of(const TaskStream& stream) {
  const std::unique_ptr<Device> device = open_cpu(1);
  Rehearsal rehearsal(*device);
  std::vector<Tile> tiles;
  tiles.reserve(stream.tiles.size());
  for (const auto& tile : stream.tiles) tiles.emplace_back(rehearsal, tile.bytes);
  for (const auto& spec : stream.tasks) {
    auto task = std::make_unique<Task>(Task{"task", spec.kind, {}, {}});
    for (const auto& [tile, mode] : spec.accesses) task->accesses.push_back({tiles[tile].id(), mode});
    rehearsal.accept(std::move(task));
  }
  return rehearsal.footprint();
}

void check_random_plan(Placement placement, unsigned seed, size_t& stores) {
  std::mt19937 generator(seed);
  const size_t largest_tile = placement == Placement::managed_pool ? 3 * kMiB : 64 * kKiB;
  const TaskStream stream = random_stream(generator, largest_tile);
  const Footprint footprint = footprint_of(stream);
  Allowance allowance = least_allowance(footprint, placement);
  for (size_t* budget : {&allowance.ram, &allowance.vram})
    *budget += generator() % 3 * (generator() % (4 * largest_tile));

  Layout layout = lay_out(footprint, placement, allowance);
  layout.tiers.discards = seed % 3 != 0;
  const TierSizes& tiers = layout.tiers;
  const bool pool_in_ram = placement == Placement::managed_pool || placement == Placement::integrated_pool;
  ASSERT_LE(tiers.host.capacity + layout.ring_bytes + (pool_in_ram ? tiers.pool.capacity : 0), allowance.ram);
  ASSERT_LE((tiers.is_managed() ? tiers.card : tiers.pool).capacity, allowance.vram);

  const bool sees_everything = seed % 2 == 0;
  PlanChecker checker(stream, tiers, sees_everything ? SIZE_MAX : generator() % 20);
  checker.play(generator);
  if (sees_everything) checker.require_no_needless_writes();
  stores += checker.count(Action::store);
}

/// Belady's rule, for tiles of one size that are only read.
size_t fewest_reads(const std::vector<size_t>& order, size_t capacity) {
  std::set<size_t> held;
  size_t reads = 0;
  for (auto now = order.begin(); now != order.end(); ++now) {
    if (held.contains(*now)) continue;
    const auto sooner = [&](size_t a, size_t b) {
      return std::find(now, order.end(), a) < std::find(now, order.end(), b);
    };
    if (held.size() == capacity) held.erase(std::max_element(held.begin(), held.end(), sooner));
    held.insert(*now);
    ++reads;
  }
  return reads;
}

}  // namespace

TEST(Planner, RandomPlansAreRightInEveryLegalOrder) {
  for (const Placement placement :
       {Placement::host, Placement::explicit_pool, Placement::integrated_pool, Placement::managed_pool}) {
    size_t stores = 0;
    for (unsigned seed = 0; seed < (placement == Placement::managed_pool ? 150 : 400); ++seed) {
      ASSERT_NO_THROW(check_random_plan(placement, seed, stores))
          << "placement " << static_cast<int>(placement) << ", seed " << seed;
    }
    EXPECT_GT(stores, 100) << "the budgets were too generous to test spilling";
  }
}

TEST(Planner, ARepeatedScanReadsNoMoreThanFarthestNextUse) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 generator(seed);
    const size_t tiles = 5 + generator() % 40;
    const size_t kept = 1 + generator() % tiles;
    const size_t prefetch_room = generator() % 4;
    const size_t bytes = (1 + generator() % 4) * kPageBytes;
    TaskStream stream{{tiles, {bytes, true}}, {}};
    std::vector<size_t> order;
    for (size_t i = 0; i < 6 * tiles; ++i) {
      const bool backwards = seed % 2 == 1 && i / tiles % 2 == 1;  // As a training step goes through its layers.
      order.push_back(backwards ? tiles - 1 - i % tiles : i % tiles);
      stream.tasks.push_back({TaskKind::compute, {{order.back(), Mode::read}}});
    }
    const TierSize tier{(kept + prefetch_room) * bytes, prefetch_room * bytes, prefetch_room * bytes};

    const PlanChecker from_disk(stream, {.host = tier}, SIZE_MAX);
    EXPECT_LE(from_disk.count(Action::fill), fewest_reads(order, kept)) << "seed " << seed;
    EXPECT_EQ(from_disk.count(Action::store), 0);
    const PlanChecker to_gpu(stream, {.host = {tiles * bytes}, .pool = tier}, SIZE_MAX);
    EXPECT_LE(to_gpu.count(Action::upload), fewest_reads(order, kept)) << "seed " << seed;
    EXPECT_EQ(to_gpu.count(Action::download), 0);
  }
}

}  // namespace spillway::test
