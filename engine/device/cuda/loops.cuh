#pragma once

#include <algorithm>
#include <bit>

#include "engine/device/cuda/runtime.h"
#include "engine/device/gpu.h"
#include "engine/device/launch.h"

namespace spillway::device::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kBlockWarps = kBlockThreads / kWarp;

template <class Kernel>
__device__ void visit_point(const Kernel& kernel, int64_t row, int64_t column) {
  if constexpr (kLoopOf<Kernel> == Loop::patches) {
    const Patch patch = kernel.patch(row);
    auto state = kernel.identity();
    for (int32_t y = patch.ys.begin; y < patch.ys.end; ++y) {
      for (int32_t x = patch.xs.begin; x < patch.xs.end; ++x)
        state = kernel.combine(state, kernel.load(patch, y, x, column));
    }
    kernel.store(row, column, state);
  } else if constexpr (requires { kernel.skips(row); }) {
    if (!kernel.skips(row)) kernel(row, column);
  } else if constexpr (requires { kernel.along(row); }) {
    kernel.along(row)(column);
  } else {
    kernel(row, column);
  }
}

template <class Kernel>
__global__ void visit_points(const Extent extent, const Kernel kernel) {
  const int64_t column = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (column >= extent.columns) return;
  const int64_t row_step = int64_t{gridDim.y} * blockDim.y;
  for (int64_t row = int64_t{blockIdx.y} * blockDim.y + threadIdx.y; row < extent.rows; row += row_step) {
    visit_point(kernel, row, column);
  }
}

template <class State>
__device__ State from_higher_lane(State state, int distance) {
  static_assert(sizeof(State) % sizeof(uint32_t) == 0);
  uint32_t words[sizeof(State) / sizeof(uint32_t)];
  memcpy(words, &state, sizeof state);
  for (uint32_t& word : words) word = __shfl_down_sync(0xffffffffU, word, distance);
  memcpy(&state, words, sizeof state);
  return state;
}

/// A warp for each row.
template <class Kernel>
__global__ void fold_rows(const Extent extent, const Kernel kernel) {
  const int64_t row = int64_t{blockIdx.x} * kBlockWarps + threadIdx.y;
  if (row >= extent.rows) return;
  auto state = kernel.identity();
  for (int64_t column = threadIdx.x; column < extent.columns; column += kWarp) {
    state = kernel.combine(state, kernel.load(row, column));
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    state = kernel.combine(state, from_higher_lane(state, distance));
  }
  if (threadIdx.x == 0) kernel.store(row, state);
}

/// A block for each 32 columns, or for all of fewer. Its lines of threads take turns at the rows, so that loads are
/// coalesced, and then join their states in a tree.
template <class Kernel>
__global__ void fold_columns(const Extent extent, const Kernel kernel) {
  __shared__ typename Kernel::State parts[kBlockThreads];
  const int64_t column = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const unsigned own = threadIdx.y * blockDim.x + threadIdx.x;
  auto state = kernel.identity();
  for (int64_t row = threadIdx.y; column < extent.columns && row < extent.rows; row += blockDim.y) {
    state = kernel.combine(state, kernel.load(row, column));
  }
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) parts[own] = state;
    __syncthreads();
    if (threadIdx.y < half) state = kernel.combine(state, parts[own + half * blockDim.x]);
  }
  if (threadIdx.y == 0 && column < extent.columns) kernel.store(column, state);
}

/// No wider than `widest`, nor than the columns need, so that a narrow matrix still gives every thread work.
inline dim3 block_for(int64_t columns, unsigned widest) {
  const auto width = static_cast<unsigned>(std::bit_ceil(std::min<uint64_t>(columns, widest)));
  return {width, kBlockThreads / width};
}

template <class Kernel>
void run_loop(Gpu& gpu, Extent extent, const Kernel& kernel) {
  const auto stream = static_cast<cudaStream_t>(gpu.stream());
  if constexpr (kLoopOf<Kernel> == Loop::points || kLoopOf<Kernel> == Loop::patches) {
    const dim3 block = block_for(extent.columns, kBlockThreads);
    const dim3 grid(ceil_div<int64_t>(extent.columns, block.x),
                    std::min<int64_t>(ceil_div<int64_t>(extent.rows, block.y), 65535));
    visit_points<<<grid, block, 0, stream>>>(extent, kernel);
  } else if constexpr (kLoopOf<Kernel> == Loop::rows) {
    fold_rows<<<ceil_div<int64_t>(extent.rows, kBlockWarps), dim3(kWarp, kBlockWarps), 0, stream>>>(extent, kernel);
  } else {
    const dim3 block = block_for(extent.columns, kWarp);
    fold_columns<<<ceil_div<int64_t>(extent.columns, block.x), block, 0, stream>>>(extent, kernel);
  }
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace spillway::device::cuda
