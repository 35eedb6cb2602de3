// A GPU thread takes a few cells of one row through a run of planes. It resolves the boundaries of the rows once, and
// keeps its own cells of the planes within reach in registers, so that it loads each of them once.
#pragma once

#include "engine/grid/cuda_views.h"
#include "engine/grid/stencil.h"

namespace spillway::grid::cuda {

/// How a launch is cut. `blockIdx.x` counts the tiles of a plane, and `blockIdx.y` the runs of planes.
struct Route {
  struct Ghost {
    int column;
    int source;  ///< The column that it stands for.
  };

  __device__ int tile_column() const { return static_cast<int>(blockIdx.x % tiles_across); }
  __device__ int tile_row() const { return static_cast<int>(blockIdx.x / tiles_across); }
  __device__ int64_t first_plane() const { return planes.first + int64_t{blockIdx.y} * run_planes; }
  __device__ int plane_count() const { return blockIdx.y + 1 < gridDim.y ? run_planes : last_run_planes; }

  Range planes;
  int run_planes;
  int last_run_planes;
  unsigned tiles_across;
  device::Values<Ghost, 2 * kMostHalo> ghosts;  ///< Those of a line: twice the grid's halo.
};

template <class Rule, int kWidth>
class March {
 public:
  using Real = typename Rule::Real;
  using State = typename Rule::State;
  using Around = Neighbourhood<Real, Rule::kHalo>;

  /// It stands on the plane before the block's first, where it sees one plane less than the halo behind it.
  __device__ March(const SlabUpdate& update, const Route& route, int row, int column)
      : update_(update), route_(route), grid_(update.previous.grid) {
    const int64_t first = route.first_plane();
    around_.width = kWidth;
    around_.held_variables = kHeld;
    around_.stride = static_cast<int>(grid_.line_stride);
    around_.column = column;
    around_.row = row;
    around_.plane = first - 1;
    device::unrolled<kSpan>([&](int i) {
      const GridAxis::Source source = i == kHalo ? GridAxis::Source{row, false} : grid_.rows.resolve(row + i - kHalo);
      around_.rows[i] = offset_of(static_cast<int>(source.index), column);
      around_.mirrored_rows |= unsigned{source.mirrored} << i;
    });
    device::unrolled<kSpan - 1>([&](int i) { enter(i + 1, first + i - kHalo); });

    const int64_t offset = (around_.plane - update.previous.planes.first) * grid_.plane_stride + around_.rows[kHalo];
    around_.start = reinterpret_cast<const Real*>(update.start) + offset;
    out_ = reinterpret_cast<Real*>(update.out) + offset;
    const auto columns = static_cast<int>(grid_.columns.cells);
    cells_ = kWidth == 1 ? 1 : min(kWidth, columns - column);
    has_ghosts_ = column < grid_.halo || column + kWidth > columns - grid_.halo;
  }

  __device__ const Around& around() const { return around_; }
  /// Fewer than `kWidth` at the end of a row.
  __device__ int cells() const { return cells_; }

  /// For another cell of this plane, from which a stencil may look only along the row.
  __device__ Around elsewhere(int row, int column) const {
    Around other = around_;
    other.held_variables = 0;
    other.rows[kHalo] = offset_of(row, column);
    other.row = row;
    other.column = column;
    return other;
  }

  __device__ void advance() {
    device::unrolled<kSpan - 1>([&](int i) { around_.planes[i] = around_.planes[i + 1]; });
    device::unrolled<kHeld>([&](int v) {
      auto& held = around_.held[v];
      device::unrolled<(kSpan - 1) * Around::kMostWidth>([&](int i) { held[i] = held[i + Around::kMostWidth]; });
    });
    around_.mirrored_planes >>= 1;
    enter(kSpan - 1, ++around_.plane + kHalo);
    around_.start += grid_.plane_stride;
    out_ += grid_.plane_stride;
  }

  /// Writes the thread's cells and their ghosts, and watches them.
  __device__ void store(const device::Values<State, kWidth>& states) const {
    device::Values<Pack<Real, kWidth>, Rule::kVariables> packs;
    device::unrolled<Rule::kVariables>(
        [&](int v) { device::unrolled<kWidth>([&](int place) { packs[v].cells[place] = states[place][v]; }); });
    if (cells_ == kWidth) {
      device::unrolled<Rule::kVariables>(
          [&](int v) { *reinterpret_cast<Pack<Real, kWidth>*>(out_ + v * around_.stride) = packs[v]; });
    }
    if (has_ghosts_) store_at_end(packs);
    if constexpr (Rule::kWatched) {
      device::unrolled<kWidth>([&](int place) {
        if (place < cells_ && !isfinite(sum_to_watch(states[place]))) raise_alarm(states[place], place);
      });
    }
  }

 private:
  static constexpr int kHalo = Rule::kHalo;
  static constexpr int kSpan = Around::kSpan;
  static constexpr int kHeld = Rule::kVariables < Around::kMostHeld ? Rule::kVariables : Around::kMostHeld;

  __device__ int offset_of(int row, int column) const {
    return static_cast<int>(grid_.margin) + row * Rule::kVariables * around_.stride + column;
  }

  __device__ void enter(int slot, int64_t plane) {
    around_.planes[slot] = update_.previous.template plane<Real>(plane);
    if (Rule::kHasFluxes && grid_.planes.boundary == Boundary::wall)
      around_.mirrored_planes |= unsigned{grid_.planes.resolve(plane).mirrored} << slot;
    device::unrolled<kHeld>([&](int v) {
      const auto own = *reinterpret_cast<const Pack<Real, kWidth>*>(around_.line(v, 0, slot - kHalo));
      device::unrolled<kWidth>([&](int i) { around_.held[v][slot * Around::kMostWidth + i] = own.cells[i]; });
    });
  }

  /// The ghosts, and the cells of a pack that the row's end cuts short.
  __device__ void store_at_end(const device::Values<Pack<Real, kWidth>, Rule::kVariables>& packs) const {
    const auto copy = [&](int from, int to) {
      device::unrolled<Rule::kVariables>([&](int v) { (out_ + v * around_.stride)[to] = pick(packs[v].cells, from); });
    };
    if (cells_ < kWidth) {
      device::unrolled<kWidth - 1>([&](int place) {
        if (place < cells_) copy(place, place);
      });
    }
#pragma unroll 1
    for (int i = 0; i < 2 * grid_.halo; ++i) {
      const int place = route_.ghosts[i].source - around_.column;
      if (place >= 0 && place < kWidth) copy(place, route_.ghosts[i].column - around_.column);
    }
  }

  __device__ void raise_alarm(const State& state, int place) const {
    const int64_t cell =
        (around_.plane * grid_.rows.cells + around_.row) * grid_.columns.cells + around_.column + place;
    device::unrolled<Rule::kVariables>([&](int v) {
      if (!isfinite(state[v])) update_.alarm.raise(cell * Rule::kVariables + v);
    });
  }

  const SlabUpdate& update_;
  const Route& route_;
  const Grid& grid_;
  Around around_{};
  Real* out_;
  int cells_;
  bool has_ghosts_;
};

}  // namespace spillway::grid::cuda
