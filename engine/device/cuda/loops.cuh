#pragma once

#include <algorithm>

#include "engine/device/cuda/runtime.h"
#include "engine/device/gpu.h"
#include "engine/device/launch.h"

namespace spillway::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kBlockWarps = kBlockThreads / kWarp;

template <class Kernel>
__device__ void visit_point(const Kernel& kernel, int64_t row, int64_t column) {
  if constexpr (Kernel::kLoop == Loop::patches) {
    const Patch patch = kernel.patch(row);
    auto state = Kernel::identity();
    for (int32_t y = patch.ys.begin; y < patch.ys.end; ++y) {
      for (int32_t x = patch.xs.begin; x < patch.xs.end; ++x)
        state = Kernel::combine(state, kernel.load(patch, y, x, column));
    }
    kernel.store(row, column, state);
  } else if constexpr (requires { kernel.skips(row); }) {
    if (!kernel.skips(row)) kernel(row, column);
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
  auto state = Kernel::identity();
  for (int64_t column = threadIdx.x; column < extent.columns; column += kWarp) {
    state = Kernel::combine(state, kernel.load(row, column));
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    state = Kernel::combine(state, from_higher_lane(state, distance));
  }
  if (threadIdx.x == 0) kernel.store(row, state);
}

/// A block for each 32 columns. Its warps take turns at the rows, so that every load is coalesced.
template <class Kernel>
__global__ void fold_columns(const Extent extent, const Kernel kernel) {
  __shared__ typename Kernel::State parts[kBlockWarps][kWarp];
  const int64_t column = int64_t{blockIdx.x} * kWarp + threadIdx.x;
  auto state = Kernel::identity();
  for (int64_t row = threadIdx.y; column < extent.columns && row < extent.rows; row += kBlockWarps) {
    state = Kernel::combine(state, kernel.load(row, column));
  }
  parts[threadIdx.y][threadIdx.x] = state;
  __syncthreads();
  if (threadIdx.y != 0 || column >= extent.columns) return;
  for (int warp = 1; warp < kBlockWarps; ++warp) state = Kernel::combine(state, parts[warp][threadIdx.x]);
  kernel.store(column, state);
}

template <class Kernel>
void run_loop(Gpu& gpu, Extent extent, const Kernel& kernel) {
  const auto stream = static_cast<cudaStream_t>(gpu.stream());
  if constexpr (Kernel::kLoop == Loop::points || Kernel::kLoop == Loop::patches) {
    int64_t width = kBlockThreads;
    while (width / 2 >= extent.columns && width > 1) width /= 2;
    const int64_t height = kBlockThreads / width;
    const dim3 grid(ceil_div(extent.columns, width), std::min<int64_t>(ceil_div(extent.rows, height), 65535));
    visit_points<<<grid, dim3(width, height), 0, stream>>>(extent, kernel);
  } else if constexpr (Kernel::kLoop == Loop::rows) {
    fold_rows<<<ceil_div<int64_t>(extent.rows, kBlockWarps), dim3(kWarp, kBlockWarps), 0, stream>>>(extent, kernel);
  } else {
    fold_columns<<<ceil_div<int64_t>(extent.columns, kWarp), dim3(kWarp, kBlockWarps), 0, stream>>>(extent, kernel);
  }
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace spillway::cuda
