#pragma once

#include <algorithm>
#include <bit>

#include "engine/device/cuda/packs.cuh"
#include "engine/device/cuda/runtime.h"
#include "engine/device/gpu.h"
#include "engine/device/launch.h"

namespace spillway::device::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;

/// A state for each of a thread's columns.
template <class Kernel>
__device__ Values<typename Kernel::State, kWidth<Kernel>> fresh_states(const Kernel& kernel) {
  Values<typename Kernel::State, kWidth<Kernel>> states;
  unrolled<kWidth<Kernel>>([&](int lane) { states[lane] = kernel.identity(); });
  return states;
}

template <class Kernel, class I = Index<Kernel>>
__device__ void fold_patch(const Kernel& kernel, I row, I column, I columns) {
  const Patch patch = kernel.patch(row);
  auto states = fresh_states(kernel);
  for (int32_t y = patch.ys.begin; y < patch.ys.end; ++y) {
    for (int32_t x = patch.xs.begin; x < patch.xs.end; ++x) {
      visit_pack(kernel, InputPorts<Kernel>(), patch.row(y, x), column, columns, [&](int lane, auto... inputs) {
        states[lane] = kernel.combine(states[lane], kernel.load(patch, y, x, column + lane, inputs...));
      });
    }
  }
  visit_pack(kernel, OutputPorts<Kernel>(), row, column, columns,
             [&](int lane, auto&... outputs) { kernel.store(row, column + lane, states[lane], outputs...); });
}

template <class Kernel, class I = Index<Kernel>>
__device__ void visit_columns(const Kernel& kernel, I row, I column, I columns) {
  if constexpr (requires { kernel.skips(row); }) {
    if (kernel.skips(row)) return;
  }
  if constexpr (kLoopOf<Kernel> == Loop::patches) {
    fold_patch(kernel, row, column, columns);
  } else if constexpr (requires { kernel.along(row); }) {
    kernel.along(row)(column);
  } else {
    visit_pack(kernel, AllPorts<Kernel>(), row, column, columns,
               [&](int lane, auto&... values) { visit_point(kernel, row, column + lane, values...); });
  }
}

template <class Kernel, class I = Index<Kernel>>
__global__ void visit_points(const I rows, const I columns, const Kernel kernel) {
  const I column = (static_cast<I>(blockIdx.x) * blockDim.x + threadIdx.x) * kWidth<Kernel>;
  if (column >= columns) return;
  const I row_step = gridDim.y * blockDim.y;
#pragma unroll 1
  for (I row = blockIdx.y * blockDim.y + threadIdx.y; row < rows; row += row_step)
    visit_columns(kernel, row, column, columns);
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

/// Each line of a block's threads has a row, and lies within a warp. A line beyond the last row gets no columns, and
/// still takes part in its warp's exchanges.
template <class Kernel>
__device__ void visit_row(const Kernel& kernel, int64_t any_row, int64_t any_columns) {
  using I = Index<Kernel>;
  const auto row = static_cast<I>(any_row);
  const auto columns = static_cast<I>(any_columns);
  const I first = threadIdx.x * kWidth<Kernel>;
  const I step = blockDim.x * kWidth<Kernel>;
  if constexpr (kLoopOf<Kernel> == Loop::chain) {
    visit_row(kernel.first, row, columns);
    __syncwarp();
    visit_row(kernel.second, row, columns);
  } else if constexpr (kLoopOf<Kernel> == Loop::rows) {
    auto state = kernel.identity();
    for (I column = first; column < columns; column += step) {
      visit_pack(kernel, AllPorts<Kernel>(), row, column, columns, [&](int lane, auto&... values) {
        state = kernel.combine(state, load_point(kernel, row, column + lane, values...));
      });
    }
    for (int distance = blockDim.x / 2; distance > 0; distance /= 2)
      state = kernel.combine(state, from_higher_lane(state, distance));
    __syncwarp();  // The row's loads may have read what is now stored.
    if (threadIdx.x == 0 && columns >= 0) kernel.store(row, state);
  } else {
    for (I column = first; column < columns; column += step) visit_columns(kernel, row, column, columns);
  }
}

template <class Kernel>
__global__ void fold_rows(const Extent extent, const Kernel kernel) {
  const int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  visit_row(kernel, row, row < extent.rows ? extent.columns : -1);
}

/// A block for some columns of one strip. Its lines of threads take turns at the rows, so that loads are coalesced, and
/// then join their states in a tree.
template <class Kernel, class I = Index<Kernel>>
__global__ void fold_columns(const I rows, const I columns, const I strip_rows, const Kernel kernel) {
  __shared__ typename Kernel::State parts[kWidth<Kernel>][kBlockThreads];
  const I column = (static_cast<I>(blockIdx.x) * blockDim.x + threadIdx.x) * kWidth<Kernel>;
  const I first = blockIdx.y * strip_rows;
  const I end = rows - first < strip_rows ? rows : first + strip_rows;
  const unsigned own = threadIdx.y * blockDim.x + threadIdx.x;
  auto states = fresh_states(kernel);
  for (I row = first + threadIdx.y; column < columns && row < end; row += blockDim.y) {
    visit_pack(kernel, AllPorts<Kernel>(), row, column, columns, [&](int lane, auto&... values) {
      states[lane] = kernel.combine(states[lane], load_point(kernel, row, column + lane, values...));
    });
  }
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half)
      unrolled<kWidth<Kernel>>([&](int lane) { parts[lane][own] = states[lane]; });
    __syncthreads();
    if (threadIdx.y >= half) continue;
    unrolled<kWidth<Kernel>>(
        [&](int lane) { states[lane] = kernel.combine(states[lane], parts[lane][own + half * blockDim.x]); });
  }
  unrolled<kWidth<Kernel>>([&](int lane) {
    if (threadIdx.y == 0 && column + lane < columns) store_column(kernel, blockIdx.y, column + lane, states[lane]);
  });
}

/// No wider than `widest`, nor than a row needs, so that a narrow matrix still gives every thread work.
inline dim3 block_for(int64_t threads_in_row, unsigned widest) {
  const auto width = static_cast<unsigned>(std::bit_ceil(std::min<uint64_t>(threads_in_row, widest)));
  return {width, kBlockThreads / width};
}

/// A chain's threads are counted by its first kernel.
template <class Kernel>
constexpr int64_t threads_in_row(int64_t columns) {
  if constexpr (kLoopOf<Kernel> == Loop::chain) {
    return threads_in_row<decltype(Kernel::first)>(columns);
  } else {
    return ceil_div<int64_t>(columns, kWidth<Kernel>);
  }
}

template <class Kernel>
void run_loop(Gpu& gpu, Extent extent, const Kernel& kernel) {
  const auto stream = static_cast<cudaStream_t>(gpu.stream());
  const int64_t threads = threads_in_row<Kernel>(extent.columns);
  if constexpr (kLoopOf<Kernel> == Loop::points || kLoopOf<Kernel> == Loop::patches) {
    const dim3 block = block_for(threads, extent.rows >= kWarp ? kWarp : kBlockThreads);
    const dim3 grid(ceil_div<int64_t>(threads, block.x),
                    std::min<int64_t>(ceil_div<int64_t>(extent.rows, block.y), 65535));
    visit_points<Kernel, Index<Kernel>><<<grid, block, 0, stream>>>(extent.rows, extent.columns, kernel);
  } else if constexpr (kLoopOf<Kernel> == Loop::rows || kLoopOf<Kernel> == Loop::chain) {
    const dim3 block = block_for(threads, kWarp);
    fold_rows<<<ceil_div<int64_t>(extent.rows, block.y), block, 0, stream>>>(extent, kernel);
  } else {
    // 128 bytes of each row are enough for a block, which leaves more blocks.
    const dim3 block = block_for(threads, kHasPorts<Kernel> ? kPackColumns : kWarp);
    const int64_t strip_rows = rows_in_strip(kernel, extent);
    const dim3 grid(ceil_div<int64_t>(threads, block.x), std::max<int64_t>(1, ceil_div(extent.rows, strip_rows)));
    fold_columns<Kernel, Index<Kernel>><<<grid, block, 0, stream>>>(extent.rows, extent.columns, strip_rows, kernel);
  }
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace spillway::device::cuda
