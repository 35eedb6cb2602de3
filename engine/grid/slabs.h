#pragma once

#include <vector>

#include "engine/array/tiling.h"
#include "engine/grid/window.h"
#include "engine/schedule/task.h"

namespace spillway {

/// A grid cut into slabs of planes, and which slabs each one's halo reaches.
class Slabs {
 public:
  Slabs(const Grid& grid, int64_t planes_each) : grid_(grid), cut_{grid.planes.cells, planes_each} {}

  const Grid& grid() const { return grid_; }
  int64_t count() const { return cut_.count(); }
  Range planes(int64_t slab) const { return cut_[slab]; }
  size_t bytes(int64_t slab) const { return planes(slab).count * grid_.plane_bytes(); }

  /// How many slabs away a halo can end.
  int64_t reach() const;

  /// The slab itself, then the others that its halo reaches. Each of those reaches it in turn.
  std::vector<int64_t> neighbours(int64_t slab) const;

  /// For a task whose first accesses are `neighbours(slab)`.
  Window window(int64_t slab, const TaskContext& task) const;

 private:
  template <class Visitor>
  void visit_halo(int64_t slab, Visitor visitor) const;

  Grid grid_;
  Tiling cut_;
};

}  // namespace spillway
