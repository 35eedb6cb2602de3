#include "engine/grid/slabs.h"

#include "engine/core/lists.h"

namespace spillway::grid {

int64_t Slabs::reach(int64_t halo) const {
  if (grid_.planes.boundary == Boundary::wall || halo == 0) return ceil_div(halo, cut_.edge);
  return 1 + ceil_div(std::max<int64_t>(0, halo - planes(count() - 1).count), cut_.edge);  // The last may be thin.
}

/// Calls `visitor(is_after, distance_less_one, plane)` for each plane of the halo.
template <class Visitor>
void Slabs::visit_halo(Range own, int64_t halo, Visitor visitor) const {
  for (int i = 0; i < halo; ++i) {
    visitor(false, i, grid_.planes.resolve(own.first - 1 - i).index);
    visitor(true, i, grid_.planes.resolve(own.end() + i).index);
  }
}

std::vector<int64_t> Slabs::neighbours(int64_t slab, int64_t halo) const {
  std::vector<int64_t> slabs;
  slabs.reserve(2 * grid_.halo + 1);
  slabs.push_back(slab);
  visit_halo(planes(slab), halo, [&](bool, int, int64_t plane) {
    if (!contains(slabs, plane / cut_.edge)) slabs.push_back(plane / cut_.edge);
  });
  return slabs;
}

std::byte* Slabs::find_plane(int64_t plane, std::span<const int64_t> slabs, const schedule::TaskContext& task,
                             size_t first_access) const {
  const size_t place = std::find(slabs.begin(), slabs.end(), plane / cut_.edge) - slabs.begin();
  if (place == slabs.size()) return nullptr;
  return task.tile(first_access + place) + plane % cut_.edge * grid_.plane_bytes();
}

Window Slabs::window(Range planes, std::span<const int64_t> slabs, const schedule::TaskContext& task,
                     size_t first_access) const {
  Window window{grid_, planes, find_plane(planes.first, slabs, task, first_access)};
  visit_halo(planes, grid_.halo, [&](bool is_after, int i, int64_t plane) {
    (is_after ? window.after : window.before)[i] = find_plane(plane, slabs, task, first_access);
  });
  return window;
}

}  // namespace spillway::grid
