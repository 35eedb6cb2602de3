#include "engine/grid/skew.h"

#include <algorithm>
#include <cmath>

#include "engine/grid/wavefront.h"
#include "engine/schedule/arena.h"

namespace spillway::grid {
namespace {

constexpr size_t kCpuSlabBytesPerThread = 256 * kKiB;
/// For each thread, where memory allows.
constexpr int64_t kRunBytes = 8 * kMiB;
/// A launch should fill a card many times over, and larger cards have more to fill.
constexpr size_t kLeastGpuSlabBytes = 32 * kMiB;
constexpr size_t kMostGpuSlabBytes = 256 * kMiB;
constexpr size_t kSlabsInCard = 256;
/// Slabs shrink until a pass can have this many levels, since fewer leave the link or the disk in the way.
constexpr size_t kWantedLevels = 24;
constexpr size_t kWantedSteps = 4;
constexpr int64_t kMostStepsInCache = 8;
constexpr int64_t kMostStepsPerPass = 128;
/// So that the planner sees a whole run of the longest pass.
constexpr int64_t kMostRunSlabs = 16;
/// What is known about each slab is kept outside the budget.
constexpr size_t kMostSlabs = 16384;

/// What is left when the planner has kept its room for prefetching.
size_t usable(size_t bytes) { return bytes / 4 * 3; }

/// Of one rank's state, with its halos.
int64_t slabs_held(const Slabs& slabs, const SkewRoom& room) {
  const auto own = ceil_div<int64_t>(slabs.count(), room.ranks);
  return room.ranks == 1 ? own : own + own / 8 + 2 * slabs.reach();
}

size_t slab_bytes_for(const Grid& grid, const SkewRoom& room) {
  const size_t for_gpu = std::clamp(room.near / kSlabsInCard, kLeastGpuSlabBytes, kMostGpuSlabBytes);
  return std::max(room.on_gpu ? for_gpu : kCpuSlabBytesPerThread * room.threads, grid.bytes() / kMostSlabs);
}

int64_t choose_slab_planes(const Scheme& scheme, const SkewRoom& room, size_t far) {
  const Grid& grid = scheme.grid();
  size_t bytes = slab_bytes_for(grid, room);
  const auto shrink_for = [&](size_t tier) {
    if (grid.bytes() / room.ranks > usable(tier)) bytes = std::min(bytes, usable(tier) / (3 * kWantedLevels));
  };
  shrink_for(far);
  if (room.on_gpu) shrink_for(room.near);
  bytes = std::min({bytes, room.host / 32, (room.on_gpu ? room.near : far) / 32});

  const int halo = shortest_halo(scheme);
  int64_t planes = std::clamp<int64_t>(static_cast<int64_t>(bytes / grid.plane_bytes()), 1, grid.planes.cells);
  // A step of many stages has a long wavefront, which must fit beside the state with its seam, or else several times.
  const size_t tier = room.on_gpu ? room.near : far;
  const auto step_bytes = [&](int64_t each) {
    return slabs_per_step(scheme, {grid, each}) * each * grid.plane_bytes();
  };
  const size_t beside = left_over(tier, grid.bytes() / room.ranks) / 3;
  const size_t for_step = step_bytes(halo) <= beside ? beside : usable(tier) / kWantedSteps;
  while (planes > halo && step_bytes(planes) > for_step) planes -= ceil_div<int64_t>(planes, 8);
  planes = std::max<int64_t>(planes, halo);
  while (planes < grid.planes.cells && Slabs(grid, planes).reach(halo) > 1) ++planes;
  return planes;
}

/// A block is at least this many times as long as its rim, which so costs an eighth more at most.
constexpr int64_t kLeastRimsInBlock = 8;

std::optional<RelayShape> relay_shape_within(const Scheme& scheme, int threads, size_t bytes_each,
                                             int64_t least_stages) {
  const int64_t rows = scheme.grid().rows.cells;
  for (int64_t steps = scheme.stages() > 1 ? 1 : kMostStepsInCache; steps * scheme.stages() >= least_stages;
       steps /= 2) {
    RelayShape shape{steps, rows, threads};
    const int64_t least_rows = std::min(rows, kLeastRimsInBlock * shape.rim(scheme));
    for (; shape.block_rows >= least_rows; shape.block_rows /= 2) {
      if (shape.cached_bytes(scheme) <= bytes_each) return shape;
    }
  }
  return std::nullopt;
}

/// On some processors the shared cache is hardly faster than memory, so a core's own is worth half the steps. A third
/// of it is left for the planes that come and go.
std::optional<RelayShape> choose_relay_shape(const Scheme& scheme, const SkewRoom& room) {
  const auto in_own = relay_shape_within(scheme, room.threads, room.core_cache / 3 * 2, kMostStepsInCache / 2);
  return in_own ? in_own : relay_shape_within(scheme, room.threads, room.near / room.threads, 2);
}

/// Nothing if the grid or the memory is too small for blocks that are long beside their rims.
std::optional<Skew> choose_relay(const Scheme& scheme, const SkewRoom& room) {
  constexpr int64_t kLeastStepsOutOfCore = 8;
  const Grid& grid = scheme.grid();
  const std::optional<RelayShape> shape = choose_relay_shape(scheme, room);
  if (!shape || !scheme.suits_relay()) return std::nullopt;
  Skew skew{.steps_per_pass = shape->steps, .steps_per_group = shape->steps, .relay = shape};
  skew.slab_planes = std::max<int64_t>(shape->halo(scheme), slab_bytes_for(grid, room) / grid.plane_bytes());
  while (skew.slab_planes < grid.planes.cells && skew.cut(scheme).reach() > 1) ++skew.slab_planes;

  const Slabs slabs = skew.cut(scheme);
  const auto blocks_along_run = ceil_div<int64_t>(room.threads, ceil_div(grid.rows.cells, shape->block_rows));
  const int64_t least_planes = blocks_along_run * kLeastRimsInBlock * shape->rim(scheme);
  if (least_planes > grid.planes.cells / room.ranks) return std::nullopt;
  const size_t bytes = left_over(room.host, shape->workspace_bytes(scheme, {0, grid.planes.cells}));
  const auto slabs_in = [&](size_t some) {
    return static_cast<int64_t>(some / schedule::slot_bytes(slabs.bytes(0), schedule::Grain::pages));
  };
  // A level keeps two slabs between runs, and two more at the seam of a periodic grid.
  const int64_t per_level = grid.planes.boundary == Boundary::periodic ? 4 : 2;
  const int64_t least_run = ceil_div(least_planes, skew.slab_planes);
  skew.run_slabs =
      std::min(slabs.count(), std::max(2 * least_run, kRunBytes * room.threads / static_cast<int64_t>(slabs.bytes(0))));
  if (slabs_in(bytes) >= slabs_held(slabs, room) + 2 * skew.run_slabs + per_level) return skew;

  skew.spills = true;
  const int64_t held = slabs_in(usable(bytes));
  const int64_t for_levels = ceil_div(kLeastStepsOutOfCore, shape->steps) * per_level;
  skew.run_slabs = std::max(least_run, std::min({held / 4, (held - for_levels) / 2, skew.run_slabs}));
  skew.steps_per_pass = std::min((held - 2 * skew.run_slabs) / per_level * shape->steps, kMostStepsPerPass);
  return skew.steps_per_pass >= kLeastStepsOutOfCore ? std::optional(skew) : std::nullopt;
}

/// Ranks own whole slabs, so thinner ones may divide the grid more evenly.
void even_out(const Scheme& scheme, int ranks, Skew& skew) {
  constexpr double kCostOfHalving = 0.03;
  const Skew wanted = skew;
  double least_cost = INFINITY;
  for (Skew tried = wanted; tried.slab_planes > 0; --tried.slab_planes) {
    const Slabs slabs = tried.cut(scheme);
    const auto largest_share = static_cast<double>(ceil_div<int64_t>(slabs.count(), ranks) * tried.slab_planes);
    const double thinning = static_cast<double>(wanted.slab_planes) / static_cast<double>(tried.slab_planes);
    const double cost = largest_share * static_cast<double>(slabs.reach()) * (1 + kCostOfHalving * std::log2(thinning));
    if (slabs.count() < ranks || cost >= least_cost) continue;
    least_cost = cost;
    skew = tried;
  }
  if (skew.relay) skew.run_slabs = wanted.run_slabs * wanted.slab_planes / skew.slab_planes;
}

/// A pass computes as many of its neighbours' planes again as it is deep. Sparing the disk or the link is worth more
/// of that than sparing the memory.
int64_t most_steps_beside_ranks(const Scheme& scheme, const SkewRoom& room, const Skew& skew) {
  const int64_t own_planes = scheme.grid().planes.cells / room.ranks;
  const int64_t depth = own_planes / (skew.spills || room.on_gpu ? 4 : 16);
  return std::max<int64_t>(skew.relay ? skew.relay->steps : 1, depth / scheme.stages() / scheme.grid().halo);
}

}  // namespace

int64_t least_slab_planes(const Grid& grid) { return ceil_div<int64_t>(grid.planes.cells, kMostSlabs); }

Skew choose_skew(const Scheme& scheme, const SkewRoom& room, const SkewWishes& wishes) {
  const Grid& grid = scheme.grid();
  const size_t far = room.on_gpu ? room.near + room.host : room.host;
  Skew skew;
  skew.slab_planes = wishes.slab_bytes ? static_cast<int64_t>(*wishes.slab_bytes / grid.plane_bytes())
                                       : choose_slab_planes(scheme, room, far);
  skew.slab_planes = std::clamp(skew.slab_planes, least_slab_planes(grid), grid.planes.cells);

  const Slabs slabs(grid, skew.slab_planes);
  const auto slabs_in = [&](size_t bytes) {
    return static_cast<int64_t>(
        bytes / schedule::slot_bytes(slabs.bytes(0), room.on_gpu ? schedule::Grain::blocks : schedule::Grain::pages));
  };
  const int64_t per_step = slabs_per_step(scheme, slabs);
  const auto steps_in = [&](int64_t held) { return std::clamp<int64_t>((held - 2) / per_step, 1, kMostStepsPerPass); };

  skew.fits_near = slabs_in(room.near) >= slabs_held(slabs, room) + per_step + 2;
  if (!skew.fits_near) {
    skew.steps_per_group = room.on_gpu ? steps_in(slabs_in(usable(room.near)))
                                       : std::min(steps_in(slabs_in(room.near)), kMostStepsInCache);
  }
  skew.steps_per_pass = skew.steps_per_group;

  // The seam of a periodic grid holds as much again as the wavefront.
  if (slabs_in(far) < slabs_held(slabs, room) + (2 * skew.steps_per_group + 1) * per_step) {
    skew.spills = true;
    const int64_t held = slabs_in(usable(far));
    skew.run_slabs = std::clamp<int64_t>(held / 6, 1, kMostRunSlabs);
    skew.steps_per_pass = steps_in(held - skew.run_slabs);
  }
  skew.breaks = breaks_to_fit(scheme, slabs, slabs_in(room.on_gpu ? room.near : far));
  if (!skew.fits_near && !room.on_gpu && !wishes.slab_bytes) skew = choose_relay(scheme, room).value_or(skew);
  if (room.ranks > 1) {
    even_out(scheme, room.ranks, skew);
    skew.steps_per_pass = std::min(skew.steps_per_pass, most_steps_beside_ranks(scheme, room, skew));
  }
  skew.steps_per_pass = wishes.steps_per_pass.value_or(skew.steps_per_pass);
  return skew;
}

}  // namespace spillway::grid
