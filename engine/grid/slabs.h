#pragma once

#include <span>
#include <vector>

#include "engine/grid/window.h"
#include "engine/schedule/task.h"
#include "engine/tiles/tiling.h"

namespace spillway::grid {

/// A grid cut into slabs of planes, and which slabs each one's halo reaches.
class Slabs {
 public:
  /// Tasks read `halo` planes beyond a slab, if that is more than the grid's halo.
  Slabs(const Grid& grid, int64_t planes_each, int64_t halo = 0)
      : grid_(grid), cut_{grid.planes.cells, planes_each}, halo_(std::max<int64_t>(halo, grid.halo)) {}

  const Grid& grid() const { return grid_; }
  int64_t count() const { return cut_.count(); }
  Range planes(int64_t slab) const { return cut_[slab]; }
  size_t bytes(int64_t slab) const { return planes(slab).count * grid_.plane_bytes(); }

  int64_t halo() const { return halo_; }
  /// How many slabs away a halo can end.
  int64_t reach(int64_t halo) const;
  int64_t reach() const { return reach(halo_); }

  /// The slab itself, then the others that its halo reaches. Each of those reaches it in turn.
  std::vector<int64_t> neighbours(int64_t slab, int64_t halo) const;

  /// Where a plane of the grid is, for a task whose accesses from `first_access` on are to `slabs`; null if in none.
  std::byte* find_plane(int64_t plane, std::span<const int64_t> slabs, const schedule::TaskContext& task,
                        size_t first_access = 0) const;

  /// Onto planes of one slab, for a task whose accesses from `first_access` on are to `slabs`.
  Window window(Range planes, std::span<const int64_t> slabs, const schedule::TaskContext& task,
                size_t first_access = 0) const;
  /// The same cut of a grid with another number of variables.
  Slabs holding(int variables) const { return {grid_.holding(variables), cut_.edge, halo_}; }

 private:
  template <class Visitor>
  void visit_halo(Range own, int64_t halo, Visitor visitor) const;

  Grid grid_;
  tiles::Tiling cut_;
  int64_t halo_;
};

}  // namespace spillway::grid
