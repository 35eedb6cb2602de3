#pragma once

#include <algorithm>
#include <array>

#include "engine/core/units.h"
#include "engine/device/cpu/threads.h"
#include "engine/device/launch.h"

// One portable binary holds a copy of each loop for every vector width, and the loader picks one.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPILLWAY_VECTOR_CLONES __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SPILLWAY_VECTOR_CLONES __attribute__((flatten))
#endif

namespace spillway::cpu {

/// Columns are shared out in runs of this many, so that threads keep to their own cache lines.
inline constexpr int64_t kColumnRun = 64;

/// A kernel may state `kCost`, its time for one point relative to an addition, to be shared out sooner.
template <class Kernel>
constexpr int64_t work_of(Extent extent) {
  if constexpr (requires { Kernel::kCost; }) {
    return extent.rows * extent.columns * Kernel::kCost;
  } else {
    return extent.rows * extent.columns;
  }
}

// Kernels are passed by value, so that the compiler knows that no store changes their fields.

template <class Kernel>
SPILLWAY_VECTOR_CLONES void visit_rectangle(const Kernel kernel, int64_t row_begin, int64_t row_end,
                                            int64_t column_begin, int64_t column_end) {
  for (int64_t row = row_begin; row < row_end; ++row) {
#pragma omp simd
    for (int64_t column = column_begin; column < column_end; ++column) kernel(row, column);
  }
}

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_rows(const Kernel kernel, int64_t row_begin, int64_t row_end, int64_t columns) {
  for (int64_t row = row_begin; row < row_end; ++row) {
    auto state = Kernel::identity();
    for (int64_t column = 0; column < columns; ++column) state = Kernel::combine(state, kernel.load(row, column));
    kernel.store(row, state);
  }
}

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_columns(const Kernel kernel, int64_t rows, int64_t column_begin, int64_t column_end) {
  std::array<typename Kernel::State, 4 * kColumnRun> states;
  for (int64_t first = column_begin; first < column_end; first += std::ssize(states)) {
    const int64_t count = std::min<int64_t>(std::ssize(states), column_end - first);
    std::fill_n(states.begin(), count, Kernel::identity());
    for (int64_t row = 0; row < rows; ++row) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) states[i] = Kernel::combine(states[i], kernel.load(row, first + i));
    }
    for (int64_t i = 0; i < count; ++i) kernel.store(first + i, states[i]);
  }
}

template <class Body>
void share_out_columns(int64_t columns, int64_t work, const Body& body) {
  share_out(ceil_div(columns, kColumnRun), work,
            [&](int64_t begin, int64_t end) { body(begin * kColumnRun, std::min(end * kColumnRun, columns)); });
}

template <class Kernel>
void run_loop(Extent extent, const Kernel& kernel) {
  const int64_t work = work_of<Kernel>(extent);
  if constexpr (Kernel::kLoop == Loop::rows) {
    constexpr int64_t kScalarPenalty = 8;
    share_out(extent.rows, work * kScalarPenalty,
              [&](int64_t begin, int64_t end) { fold_rows(kernel, begin, end, extent.columns); });
  } else if constexpr (Kernel::kLoop == Loop::columns) {
    share_out_columns(extent.columns, work,
                      [&](int64_t begin, int64_t end) { fold_columns(kernel, extent.rows, begin, end); });
  } else if (extent.rows >= std::min<int64_t>(32, extent.columns / kColumnRun)) {
    share_out(extent.rows, work,
              [&](int64_t begin, int64_t end) { visit_rectangle(kernel, begin, end, 0, extent.columns); });
  } else {
    share_out_columns(extent.columns, work,
                      [&](int64_t begin, int64_t end) { visit_rectangle(kernel, 0, extent.rows, begin, end); });
  }
}

}  // namespace spillway::cpu
