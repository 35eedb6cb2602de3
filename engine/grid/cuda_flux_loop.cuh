// The GPU's loop for a `FluxStencil`. A thread computes the lower faces of its cell across the columns and the rows,
// and gets the upper ones from its neighbours through shared memory. Across the planes, it keeps its last flux.
#pragma once

#include "engine/device/cuda/loops.cuh"
#include "engine/grid/cuda_march.cuh"

namespace spillway::grid::cuda {

/// The cells of a plane that a block takes.
template <class Rule>
struct FluxTile {
  static constexpr int kColumns = Rule::kHasRowFluxes ? device::cuda::kWarp : device::cuda::kBlockThreads;
  static constexpr int kRows = device::cuda::kBlockThreads / kColumns;
};

/// The fluxes through a tile's faces across one axis, row by row.
template <class Rule, int kFaces>
struct SharedFluxes {
  __device__ void put(int face, const typename Rule::State& flux) {
    device::unrolled<Rule::kVariables>([&](int v) { fluxes[v][face] = flux[v]; });
  }

  __device__ typename Rule::State get(int face) const {
    typename Rule::State flux;
    device::unrolled<Rule::kVariables>([&](int v) { flux[v] = fluxes[v][face]; });
    return flux;
  }

  device::Values<device::Values<typename Rule::Real, kFaces>, Rule::kVariables> fluxes;
};

template <class Real, int kCount>
__device__ device::Values<Real, kCount> less(device::Values<Real, kCount> upper,
                                             const device::Values<Real, kCount>& lower) {
  device::unrolled<kCount>([&](int v) { upper[v] -= lower[v]; });
  return upper;
}

template <Axis kAxis, class Rule, class Real, int kHalo>
__device__ typename Rule::State flux_at(const Rule& stencil, const Grid& grid, const Neighbourhood<Real, kHalo>& around,
                                        int side) {
  return stencil.template flux<kAxis>(Face<Real, kHalo, kAxis>{grid, around, side});
}

template <class Rule>
__global__ void __launch_bounds__(device::cuda::kBlockThreads, 1)
    update_cells_from_fluxes(const __grid_constant__ SlabUpdate update, const __grid_constant__ Route route,
                             const Rule stencil) {
  using State = typename Rule::State;
  constexpr int kColumns = FluxTile<Rule>::kColumns;
  constexpr int kRows = FluxTile<Rule>::kRows;
  __shared__ SharedFluxes<Rule, (kColumns + 1) * kRows> column_faces;
  __shared__ SharedFluxes<Rule, Rule::kHasRowFluxes ? (kRows + 1) * kColumns : 1> row_faces;

  const Grid& grid = update.previous.grid;
  const int first_column = route.tile_column() * kColumns;
  const int first_row = route.tile_row() * kRows;
  const int last_x = min(kColumns, static_cast<int>(grid.columns.cells) - first_column) - 1;
  const int last_y = min(kRows, static_cast<int>(grid.rows.cells) - first_row) - 1;
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const bool is_inside = x <= last_x && y <= last_y;
  // One warp takes the last face of every row, so that the others need not wait for a single thread each.
  const bool ends_a_row = y == 0 && x <= last_y;

  March<Rule, 1> march(update, route, first_row + min(y, last_y), first_column + min(x, last_x));
  State behind = flux_at<Axis::planes>(stencil, grid, march.around(), 1);
#pragma unroll 1
  for (int left = route.plane_count(); left > 0; --left) {
    march.advance();
    State before{};
    State below{};
    if (is_inside) {
      before = flux_at<Axis::columns>(stencil, grid, march.around(), 0);
      column_faces.put(y * (kColumns + 1) + x, before);
      if constexpr (Rule::kHasRowFluxes) {
        below = flux_at<Axis::rows>(stencil, grid, march.around(), 0);
        row_faces.put(y * kColumns + x, below);
        if (y == last_y) row_faces.put((y + 1) * kColumns + x, flux_at<Axis::rows>(stencil, grid, march.around(), 1));
      }
    }
    if (ends_a_row) {
      column_faces.put(x * (kColumns + 1) + last_x + 1,
                       flux_at<Axis::columns>(stencil, grid, march.elsewhere(first_row + x, first_column + last_x), 1));
    }
    __syncthreads();
    if (is_inside) {
      const State ahead = flux_at<Axis::planes>(stencil, grid, march.around(), 1);
      const State across_columns = less(column_faces.get(y * (kColumns + 1) + x + 1), before);
      const State across_rows = Rule::kHasRowFluxes ? less(row_faces.get((y + 1) * kColumns + x), below) : below;
      const Cell<typename Rule::Real, Rule::kHalo> cell{march.around(), 0};
      march.store({next_state(stencil, cell, across_columns, less(ahead, behind), across_rows)});
      behind = ahead;
    }
    __syncthreads();
  }
}

}  // namespace spillway::grid::cuda
