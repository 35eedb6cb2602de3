// Time skewing: a pass over the slabs takes each through several steps while it is near the device.
#pragma once

#include <optional>

#include "engine/grid/relay.h"
#include "engine/grid/slabs.h"

namespace spillway::grid {

/// A pass is skewed twice over. It holds the far memory's share of a wavefront, and within that, groups of steps
/// take turns, each on a run of slabs, so that one group's wavefront stays in the near memory. None of this changes
/// a bit of the result.
struct Skew {
  int64_t slab_planes = 1;
  int64_t steps_per_pass = 1;
  int64_t steps_per_group = 1;
  int64_t run_slabs = 1;
  bool fits_near = false;             ///< The whole state does.
  std::optional<RelayShape> relay{};  ///< With one, a group's steps on a run are one task.
  bool spills = false;                ///< Each pass takes the state to the disk and back.
  int breaks = 0;                     ///< The last `Stage::break_order` that is taken.

  Slabs cut(const Scheme& scheme) const { return {scheme.grid(), slab_planes, relay ? relay->halo(scheme) : 0}; }
};

struct SkewRoom {
  size_t near = 0;  ///< The CPU's cache, or the GPU's memory.
  size_t host = 0;
  bool on_gpu = false;
  int threads = 1;
  size_t core_cache = 0;
  int ranks = 1;  ///< That divide the grid. Each has this room, and there are at least as many planes.
};

/// The user's choices, if any.
struct SkewWishes {
  std::optional<size_t> slab_bytes{};
  std::optional<int64_t> steps_per_pass{};
};

Skew choose_skew(const Scheme& scheme, const SkewRoom& room, const SkewWishes& wishes = {});

/// However small the budget or the wished slab is, so that the records of the slabs stay few.
int64_t least_slab_planes(const Grid& grid);

}  // namespace spillway::grid
