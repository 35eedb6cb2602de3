// What a task sees of a field: one slab of planes, and the planes that its halo reaches.
#pragma once

#include <array>

#include "engine/core/bytes.h"
#include "engine/core/shape.h"
#include "engine/grid/grid.h"

namespace spillway::grid {

struct Window {
  Grid grid;
  Range planes;
  const std::byte* slab = nullptr;
  device::Values<const std::byte*, kMostHalo> before{};  ///< Nearest first, as is the next.
  device::Values<const std::byte*, kMostHalo> after{};
  int64_t first_row = 0;  ///< See `Grid::line_offset_from`.

  /// `index` counts in the whole grid, and may lie within the halo, also beyond an end.
  template <class Real>
  SPILLWAY_HD const Real* plane(int64_t index) const {
    const int64_t inside = index - planes.first;
    if (inside < 0) return reinterpret_cast<const Real*>(before[-1 - inside]);
    if (inside >= planes.count) return reinterpret_cast<const Real*>(after[inside - planes.count]);
    return reinterpret_cast<const Real*>(slab) + inside * grid.plane_stride;
  }

  /// Widens one line, on the host.
  void copy_line(int64_t plane_index, int64_t row, int variable, double* out) const {
    visit_real(grid.type, [&]<class Real>(Real) {
      std::copy_n(plane<Real>(plane_index) + grid.line_offset(row, variable), grid.columns.cells, out);
    });
  }
};

/// The first value that was not finite, as a number that is smaller for an earlier level.
struct Alarm {
  using Code = unsigned long long;  // The type of CUDA's atomics.
  static constexpr Code kSilent = ~Code{0};
  static constexpr int kValueBits = 48;

  Code* code = nullptr;
  Code level = 0;

  SPILLWAY_HD void raise(int64_t value_index) const {
    const Code raised = level << kValueBits | static_cast<Code>(value_index);
#ifdef __CUDA_ARCH__
    atomicMin(code, raised);
#else
    for (Code seen = kSilent; raised < seen;) {
      if (__atomic_compare_exchange_n(code, &seen, raised, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
    }
#endif
  }
};

/// Lines of a `CornerStencil`'s corners, which outlive a call so that the next plane finds them.
struct CornerMemory {
  static size_t bytes(const Grid& grid) { return grid.line_offset(0, 2 * grid.halo) * size_of(grid.type); }

  std::byte* lines = nullptr;
  int64_t ready_for = -1;  ///< The plane whose corners they hold, but for the furthest line.
  /// This call's share of the planes that the relay will next read and write, to prefetch on the way.
  std::array<ConstBytes, 2> ahead{};
};

/// One stage of one time step, for one slab.
struct SlabUpdate {
  Window previous;                   ///< What the stage before this one left.
  Range rows;                        ///< Those to compute.
  const std::byte* start = nullptr;  ///< The slab at the start of the step.
  std::byte* out = nullptr;
  int64_t start_first_row = 0;
  int64_t out_first_row = 0;
  const std::byte* constants = nullptr;
  std::byte* workspace = nullptr;
  CornerMemory* corners = nullptr;  ///< Only from a relay.
  Alarm alarm{};
  int stage = 0;
  double dt = 0;
  /// One for each input of the `Stage`, on the host. `previous` is the first of them, and `start` the last.
  const Window* inputs = nullptr;

  /// Numbers from the start of the slab to column 0 of a row's first line.
  SPILLWAY_HD int64_t offset_of(int64_t plane, int64_t row, int64_t first_row = 0) const {
    const Grid& grid = previous.grid;
    return (plane - previous.planes.first) * grid.plane_stride + grid.line_offset_from(first_row, row);
  }

  /// How far this stage of a three-stage Runge-Kutta step goes from `start`: a third, a half, then all of `dt`.
  double runge_kutta_dt() const { return dt / (3 - stage); }
};

}  // namespace spillway::grid
