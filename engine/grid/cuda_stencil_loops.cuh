#pragma once

#include <bit>
#include <limits>

#include "engine/device/cuda/loops.cuh"
#include "engine/grid/cuda_flux_loop.cuh"
#include "engine/grid/cuda_march.cuh"

namespace spillway::grid::cuda {

/// The cells that a thread takes side by side. More variables would leave no registers for that.
template <class Rule>
inline constexpr int kWidthOf =
    Rule::kVariables <= 2 && !Rule::kHasFluxes ? Neighbourhood<typename Rule::Real, Rule::kHalo>::kMostWidth : 1;

/// Unless told that one block at a time will do, the compiler spills registers to fit more.
template <class Rule>
__global__ void __launch_bounds__(device::cuda::kBlockThreads, 1)
    update_cells(const __grid_constant__ SlabUpdate update, const __grid_constant__ Route route, const Rule stencil) {
  constexpr int kWidth = kWidthOf<Rule>;
  const Grid& grid = update.previous.grid;
  const auto column = static_cast<int>((route.tile_column() * blockDim.x + threadIdx.x) * kWidth);
  const auto row = static_cast<int>(route.tile_row() * blockDim.y + threadIdx.y);
  if (column >= grid.columns.cells || row >= grid.rows.cells) return;

  March<Rule, kWidth> march(update, route, row, column);
#pragma unroll 1
  for (int left = route.plane_count(); left > 0; --left) {
    march.advance();
    device::Values<typename Rule::State, kWidth> states{};
    const auto compute = [&](int place) {
      states[place] = next_state(stencil, Cell<typename Rule::Real, Rule::kHalo>{march.around(), place});
    };
    // Only loads with no condition between them are merged into wide ones.
    if (march.cells() == kWidth) {
      device::unrolled<kWidth>(compute);
    } else {
      device::unrolled<kWidth - 1>([&](int place) {
        if (place < march.cells()) compute(place);
      });
    }
    march.store(states);
  }
}

/// A tile is a warp wide and as many rows high as there are, so that rows find their neighbours in its cache.
template <class Rule>
dim3 threads_for(const Grid& grid) {
  if constexpr (Rule::kHasFluxes) {
    return dim3(FluxTile<Rule>::kColumns, FluxTile<Rule>::kRows);
  } else {
    const auto up_to = [](int64_t wanted, uint64_t most) { return std::min(std::bit_ceil<uint64_t>(wanted), most); };
    const int64_t packs = ceil_div<int64_t>(grid.columns.cells, kWidthOf<Rule>);
    const uint64_t rows = up_to(grid.rows.cells, device::cuda::kBlockThreads / up_to(packs, device::cuda::kWarp));
    return dim3(up_to(packs, device::cuda::kBlockThreads / rows), rows);
  }
}

/// Each run loads its halo again, so runs are long, unless that would leave too few blocks to keep a large card busy
/// to the end.
inline int64_t planes_in_run(int64_t planes, int64_t tiles) {
  constexpr int64_t kWantedBlocks = 1024;
  constexpr int64_t kShortest = 4;
  constexpr int64_t kLongest = 32;
  constexpr int64_t kMostRuns = 65535;
  const int64_t runs = ceil_div(planes, std::clamp(planes * tiles / kWantedBlocks, kShortest, kLongest));
  return ceil_div(planes, std::min(runs, kMostRuns));
}

/// Offsets within a plane have 32 bits, with room for the threads beyond its edges.
inline void check_plane_size(const Grid& grid) {
  constexpr int64_t kMostNumbers = std::numeric_limits<int>::max() - 4 * device::cuda::kBlockThreads;
  if (grid.plane_stride <= kMostNumbers) return;
  throw InputError("a plane of this grid has " + std::to_string(grid.plane_stride) + " numbers, but a GPU takes " +
                   std::to_string(kMostNumbers) + " at most; make the planes smaller, or use ``device=cpu``");
}

template <class Rule>
void run_stencil(device::Gpu& gpu, const SlabUpdate& update, Range planes, const Rule& stencil) {
  const Grid& grid = update.previous.grid;
  check_plane_size(grid);
  const dim3 threads = threads_for<Rule>(grid);
  const int64_t across = ceil_div<int64_t>(grid.columns.cells, threads.x * kWidthOf<Rule>);
  const int64_t tiles = across * ceil_div<int64_t>(grid.rows.cells, threads.y);
  const int64_t run = planes_in_run(planes.count, tiles);
  const dim3 blocks(tiles, ceil_div(planes.count, run));
  Route route{.planes = planes,
              .run_planes = static_cast<int>(run),
              .last_run_planes = static_cast<int>(planes.count - (blocks.y - 1) * run),
              .tiles_across = static_cast<unsigned>(across),
              .ghosts = {}};
  for (int i = 0; i < 2 * grid.halo; ++i) {
    const int64_t ghost = i - grid.halo + (i < grid.halo ? 0 : grid.columns.cells);
    route.ghosts[i] = {static_cast<int>(ghost), static_cast<int>(grid.columns.resolve(ghost).index)};
  }

  const auto stream = static_cast<cudaStream_t>(gpu.stream());
  if constexpr (Rule::kHasFluxes) {
    update_cells_from_fluxes<<<blocks, threads, 0, stream>>>(update, route, stencil);
  } else {
    update_cells<<<blocks, threads, 0, stream>>>(update, route, stencil);
  }
  device::cuda::check(cudaGetLastError(), "launching a stencil");
}

}  // namespace spillway::grid::cuda
