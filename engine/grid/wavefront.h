// How much memory the stages of a step hold while they go over the slabs together.
#pragma once

#include "engine/grid/scheme.h"
#include "engine/grid/slabs.h"

namespace spillway::grid {

/// Counted in slabs of the state. With `breaks`, it is the most that the stages between two of those hold.
int64_t slabs_per_step(const Scheme& scheme, const Slabs& slabs, int breaks = 0);

/// The fewest with which a step holds no more than `room` slabs, or else all that there are.
int breaks_to_fit(const Scheme& scheme, const Slabs& slabs, int64_t room);

/// Slabs that are thinner than this save no memory.
int shortest_halo(const Scheme& scheme);

}  // namespace spillway::grid
