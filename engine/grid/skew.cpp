#include "engine/grid/skew.h"

#include <algorithm>

#include "engine/grid/slabs.h"
#include "engine/schedule/arena.h"

namespace spillway {
namespace {

constexpr size_t kCpuSlabBytesPerThread = 256 * kKiB;
constexpr size_t kGpuSlabBytes = 32 * kMiB;
/// Slabs shrink until a pass can have this many levels, since fewer leave the link or the disk in the way.
constexpr size_t kWantedLevels = 24;
constexpr int64_t kMostStepsInCache = 8;
constexpr int64_t kMostStepsPerPass = 128;
/// So that the planner sees a whole run of the longest pass.
constexpr int64_t kMostRunSlabs = 16;
/// What is known about each slab is kept outside the budget.
constexpr size_t kMostSlabs = 16384;

/// A level's slabs live until the next level has passed them, and a step's first level until its last has.
int64_t slabs_per_step(int stages, int64_t reach) { return (2 * stages + std::max(0, stages - 2)) * reach; }

/// What is left when the planner has kept its room for prefetching.
size_t usable(size_t bytes) { return bytes / 4 * 3; }

int64_t choose_slab_planes(const Grid& grid, const SkewRoom& room, size_t far) {
  size_t bytes =
      std::max(room.on_gpu ? kGpuSlabBytes : kCpuSlabBytesPerThread * room.threads, grid.bytes() / kMostSlabs);
  const auto shrink_for = [&](size_t tier) {
    if (grid.bytes() > usable(tier)) bytes = std::min(bytes, usable(tier) / (3 * kWantedLevels));
  };
  shrink_for(far);
  if (room.on_gpu) shrink_for(room.near);
  bytes = std::min({bytes, room.host / 32, (room.on_gpu ? room.near : far) / 32});

  const int64_t all = grid.planes.cells;
  int64_t planes = std::max<int64_t>(grid.halo, static_cast<int64_t>(bytes / grid.plane_bytes()));
  while (planes < all && Slabs(grid, planes).reach() > 1) ++planes;
  return planes;
}

}  // namespace

Skew choose_skew(const Scheme& scheme, const SkewRoom& room, const SkewWishes& wishes) {
  const Grid& grid = scheme.grid();
  const size_t far = room.on_gpu ? room.near + room.host : room.host;
  Skew skew;
  skew.slab_planes = wishes.slab_bytes ? static_cast<int64_t>(*wishes.slab_bytes / grid.plane_bytes())
                                       : choose_slab_planes(grid, room, far);
  skew.slab_planes = std::clamp<int64_t>(skew.slab_planes, 1, grid.planes.cells);

  const Slabs slabs(grid, skew.slab_planes);
  const auto slabs_in = [&](size_t bytes) {
    return static_cast<int64_t>(bytes / slot_bytes(slabs.bytes(0), room.on_gpu ? Grain::blocks : Grain::pages));
  };
  const int64_t per_step = slabs_per_step(scheme.stages(), slabs.reach());
  const auto steps_in = [&](int64_t held) { return std::clamp<int64_t>((held - 2) / per_step, 1, kMostStepsPerPass); };

  skew.fits_near = slabs_in(room.near) >= slabs.count() + per_step + 2;
  if (!skew.fits_near) {
    skew.steps_per_group = room.on_gpu ? steps_in(slabs_in(usable(room.near)))
                                       : std::min(steps_in(slabs_in(room.near)), kMostStepsInCache);
  }
  skew.steps_per_pass = skew.steps_per_group;

  // The seam of a periodic grid holds as much again as the wavefront.
  if (slabs_in(far) < slabs.count() + (2 * skew.steps_per_group + 1) * per_step) {
    const int64_t held = slabs_in(usable(far));
    skew.run_slabs = std::clamp<int64_t>(held / 6, 1, kMostRunSlabs);
    skew.steps_per_pass = steps_in(held - skew.run_slabs);
  }
  skew.steps_per_pass = wishes.steps_per_pass.value_or(skew.steps_per_pass);
  return skew;
}

}  // namespace spillway
