// The loops for kernels on a staggered grid. A kernel takes a `StaggeredCell` of each level that it reads, and returns
// `device::Values` for its own cell. It has the type `Real`, and says in `kWatched` whether its results are checked for
// being finite. Only .cu files include this; see stencil_loops.cuh.
#pragma once

#include <utility>

#include "engine/device/gpu.h"
#include "engine/grid/line_update.h"
#include "engine/grid/staggered.h"

#ifdef __CUDACC__
#include "engine/device/cuda/loops.cuh"
#endif

namespace spillway::grid {

template <class Kernel, int kInputs, int kResults>
struct StaggeredLaunch {
  using Real = typename Kernel::Real;
  using Lines = device::Values<StaggeredLines<Real>, kInputs>;
  using Places = device::Values<Real*, kResults>;

  template <size_t... kInput>
  SPILLWAY_HD Lines lines_at(int64_t plane, int64_t row, std::index_sequence<kInput...> /*inputs*/) const {
    return {{StaggeredLines<Real>(inputs[kInput], plane, row)...}};
  }

  SPILLWAY_HD Places places_at(int64_t plane, int64_t row) const {
    Real* const first = out + (plane - inputs[0].planes.first) * grid.plane_stride;
    Places places;
    device::unrolled<kResults>([&](int i) { places[i] = first + grid.line_offset(row, variables[i]); });
    return places;
  }

  /// Returns the sum of the results.
  template <size_t... kInput>
  SPILLWAY_HD static Real compute(const Kernel& kernel, const Lines& lines, const Places& places, int64_t column,
                                  std::index_sequence<kInput...> /*inputs*/) {
    const device::Values<Real, kResults> results = kernel(StaggeredCell<Real>{lines[kInput], column}...);
    device::unrolled<kResults>([&](int i) { places[i][column] = results[i]; });
    return sum_to_watch(results);
  }

  SPILLWAY_HD void raise_alarm(const Places& places, int64_t plane, int64_t row, int64_t column) const {
    const int64_t cell = (plane * grid.rows.cells + row) * grid.columns.cells + column;
    device::unrolled<kResults>([&](int i) {
      if (!(places[i][column] * 0 == 0)) alarm.raise(cell * state_variables + variables[i]);
    });
  }

  Kernel kernel;
  device::Values<Window, kInputs> inputs;
  device::Values<int, kResults> variables;
  Grid grid;  ///< Of the level that is made.
  Real* out;
  CellBlock block;
  Alarm alarm;
  int state_variables;
};

namespace cpu {

template <class Kernel, int kInputs, int kResults>
SPILLWAY_VECTOR_CLONES void update_staggered(const StaggeredLaunch<Kernel, kInputs, kResults>& launch) {
  constexpr std::make_index_sequence<kInputs> kEach;
  using Real = typename Kernel::Real;
  const Kernel kernel = launch.kernel;
  const auto [planes, rows, columns] = launch.block;
  const int64_t first = columns.first;
  for (int64_t plane = planes.first; plane < planes.end(); ++plane) {
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      const auto lines = launch.lines_at(plane, row, kEach);
      const auto places = launch.places_at(plane, row);
      const bool is_suspect = compute_watched<Kernel>(
          columns.count, [&](int64_t i) { return launch.compute(kernel, lines, places, first + i, kEach); });
      for (Real* const line : places.items) launch.grid.fill_ghosts(line, first, columns.end());
      for (int64_t i = 0; is_suspect && i < columns.count; ++i) launch.raise_alarm(places, plane, row, first + i);
    }
  }
}

}  // namespace cpu

#ifdef __CUDACC__
namespace cuda {

template <class Kernel, int kInputs, int kResults>
__global__ void __launch_bounds__(device::cuda::kBlockThreads, 1)
    update_staggered(const __grid_constant__ StaggeredLaunch<Kernel, kInputs, kResults> launch, const int64_t first) {
  constexpr std::make_index_sequence<kInputs> kEach;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int64_t plane = first + blockIdx.z;
  if (column >= launch.grid.columns.cells || row >= launch.grid.rows.cells) return;
  const auto places = launch.places_at(plane, row);
  const auto sum = launch.compute(launch.kernel, launch.lines_at(plane, row, kEach), places, column, kEach);
  if (Kernel::kWatched && !isfinite(sum)) launch.raise_alarm(places, plane, row, column);
  const int halo = launch.grid.halo;
  const auto columns = static_cast<int>(launch.grid.columns.cells);
  if (column >= halo && column < columns - halo) return;
#pragma unroll 1
  for (int ghost = column - (column + halo) / columns * columns; ghost < columns + halo; ghost += columns)
    device::unrolled<kResults>([&](int i) { places[i][ghost] = places[i][column]; });
}

template <class Launch>
void run_staggered(device::Gpu& gpu, const Launch& launch) {
  constexpr int64_t kMostPlanes = 65535;
  const auto [planes, rows, columns] = launch.block;
  const dim3 threads = device::cuda::block_for(columns.count, rows.count > 1 ? 64 : device::cuda::kBlockThreads);
  for (int64_t first = planes.first; first < planes.end(); first += kMostPlanes) {
    const dim3 blocks(ceil_div<int64_t>(columns.count, threads.x), ceil_div<int64_t>(rows.count, threads.y),
                      std::min(kMostPlanes, planes.end() - first));
    update_staggered<<<blocks, threads, 0, static_cast<cudaStream_t>(gpu.stream())>>>(launch, first);
  }
  device::cuda::check(cudaGetLastError(), "launching a stencil");
}

}  // namespace cuda
#endif

/// The making of one slab of a level, on a grid whose columns are periodic. A kernel may read what earlier ones of the
/// stage have made, but only in its own cell, so the CPU takes a few lines through all of them while they are cached.
class StaggeredStage {
 public:
  /// Calls `kernels(stage)`, which applies each, for all parts of the slab.
  template <class Kernels>
  static void run(device::Device& device, const SlabUpdate& update, const Grid& state, int variables,
                  const Kernels& kernels) {
    constexpr int64_t kCachedCells = 2048;
    constexpr int64_t kCost = 16;
    const CellBlock all{update.previous.planes, update.rows, {0, state.columns.cells}};
    const auto run_on = [&](const CellBlock& block) {
      kernels(StaggeredStage(device.gpu(), update, state, variables, block));
    };
    if (device.gpu()) return run_on(all);
    share_cells(all, kCost, [&](const CellBlock& share) {
      const int64_t rows = std::min(share.rows.count, ceil_div(kCachedCells, share.columns.count));
      const int64_t planes = ceil_div(kCachedCells, rows * share.columns.count);
      for (int64_t row = share.rows.first; row < share.rows.end(); row += rows) {
        for (int64_t plane = share.planes.first; plane < share.planes.end(); plane += planes)
          run_on({share.planes.overlap({plane, planes}), share.rows.overlap({row, rows}), share.columns});
      }
    });
  }

  /// The level that is being made.
  const Window& made() const { return made_; }

  /// Stores the kernel's results as `variables`.
  template <class Kernel, size_t kResults, class... Windows>
  void apply(const Kernel& kernel, const std::array<int, kResults>& variables, const Windows&... inputs) const {
    if (gpu_ && !gpu_->admits_launch()) return;
    const StaggeredLaunch<Kernel, sizeof...(Windows), kResults> launch{
        kernel,
        {{inputs...}},
        std::bit_cast<device::Values<int, kResults>>(variables),
        made_.grid,
        reinterpret_cast<typename Kernel::Real*>(update_.out),
        block_,
        update_.alarm,
        state_variables_};
#ifdef __CUDACC__
    if (gpu_) return cuda::run_staggered(*gpu_, launch);
#endif
    cpu::update_staggered(launch);
  }

 private:
  StaggeredStage(device::Gpu* gpu, const SlabUpdate& update, const Grid& state, int variables, const CellBlock& block)
      : gpu_(gpu),
        update_(update),
        made_{state.holding(variables), update.previous.planes, update.out},
        state_variables_(state.variables),
        block_(block) {}

  device::Gpu* gpu_;
  const SlabUpdate& update_;
  Window made_;
  int state_variables_;
  CellBlock block_;
};

}  // namespace spillway::grid
