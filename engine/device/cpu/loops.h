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

namespace spillway::device::cpu {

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

/// The states of a fold for each of `kCount` lanes. Like words lie together, so that a vector holds one of each lane.
template <class State, int64_t kCount>
class LaneStates {
 public:
  State get(int64_t lane) const {
    State state;
    for_each_word([&](size_t word) {
      std::memcpy(reinterpret_cast<char*>(&state) + word * sizeof(Word), &words_[word][lane], sizeof(Word));
    });
    return state;
  }
  void set(int64_t lane, State state) {
    for_each_word([&](size_t word) {
      std::memcpy(&words_[word][lane], reinterpret_cast<char*>(&state) + word * sizeof(Word), sizeof(Word));
    });
  }

 private:
  using Word = std::conditional_t<alignof(State) == alignof(double), double, float>;
  static constexpr size_t kWords = ceil_div(sizeof(State), sizeof(Word));

  /// A loop would be unrolled too late for a state to stay in registers.
  template <size_t kWord = 0, class Body>
  static void for_each_word(const Body& body) {
    body(kWord);
    if constexpr (kWord + 1 < kWords) for_each_word<kWord + 1>(body);
  }

  std::array<std::array<Word, kCount>, kWords> words_;
};

/// As a call, the body keeps its variables out of the arrays that OpenMP would make of them, which defeat the
/// vectoriser.
template <class Body>
void for_each_lane(int64_t count, const Body& body) {
#pragma omp simd
  for (int64_t lane = 0; lane < count; ++lane) body(lane);
}

// Kernels are passed by value, so that the compiler knows that no store changes their fields.

template <class Kernel>
SPILLWAY_VECTOR_CLONES void visit_rectangle(const Kernel kernel, int64_t row_begin, int64_t row_end,
                                            int64_t column_begin, int64_t column_end) {
  for (int64_t row = row_begin; row < row_end; ++row) {
    if constexpr (requires { kernel.skips(row); }) {
      if (kernel.skips(row)) continue;
    }
    if constexpr (requires { kernel.along(row); }) {
      const auto visit = kernel.along(row);
      for_each_lane(column_end - column_begin, [&](int64_t lane) { visit(column_begin + lane); });
    } else {
      for_each_lane(column_end - column_begin, [&](int64_t lane) { kernel(row, column_begin + lane); });
    }
  }
}

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_rows(const Kernel kernel, int64_t row_begin, int64_t row_end, int64_t columns) {
  constexpr int64_t kLanes = 32;
  const int64_t in_lanes = columns / kLanes * kLanes;
  LaneStates<typename Kernel::State, kLanes> states;
  for (int64_t row = row_begin; row < row_end; ++row) {
    auto state = kernel.identity();
    if (in_lanes > 0) {
      for_each_lane(kLanes, [&](int64_t lane) { states.set(lane, kernel.identity()); });
      for (int64_t first = 0; first < in_lanes; first += kLanes) {
        for_each_lane(kLanes, [&](int64_t lane) {
          states.set(lane, kernel.combine(states.get(lane), kernel.load(row, first + lane)));
        });
      }
      for (int64_t lane = 0; lane < kLanes; ++lane) state = kernel.combine(state, states.get(lane));
    }
    for (int64_t column = in_lanes; column < columns; ++column) state = kernel.combine(state, kernel.load(row, column));
    kernel.store(row, state);
  }
}

/// How many columns are folded side by side.
inline constexpr int64_t kColumnLanes = 4 * kColumnRun;

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_columns(const Kernel kernel, int64_t rows, int64_t column_begin, int64_t column_end) {
  LaneStates<typename Kernel::State, kColumnLanes> states;
  for (int64_t first = column_begin; first < column_end; first += kColumnLanes) {
    const int64_t count = std::min(kColumnLanes, column_end - first);
    for_each_lane(count, [&](int64_t lane) { states.set(lane, kernel.identity()); });
    const auto fold_in = [&](auto... some_rows) {
      for_each_lane(count, [&](int64_t lane) {
        auto state = states.get(lane);
        ((state = kernel.combine(state, kernel.load(some_rows, first + lane))), ...);
        states.set(lane, state);
      });
    };
    int64_t row = 0;
    // Several rows at a time spare loads and stores of the states.
    for (; row + 8 <= rows; row += 8) fold_in(row, row + 1, row + 2, row + 3, row + 4, row + 5, row + 6, row + 7);
    for (; row < rows; ++row) fold_in(row);
    for (int64_t lane = 0; lane < count; ++lane) kernel.store(first + lane, states.get(lane));
  }
}

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_patches(const Kernel kernel, int64_t row_begin, int64_t row_end, int64_t columns) {
  LaneStates<typename Kernel::State, kColumnLanes> states;
  for (int64_t row = row_begin; row < row_end; ++row) {
    const Patch patch = kernel.patch(row);
    for (int64_t first = 0; first < columns; first += kColumnLanes) {
      const int64_t count = std::min(kColumnLanes, columns - first);
      for_each_lane(count, [&](int64_t lane) { states.set(lane, kernel.identity()); });
      for (int32_t y = patch.ys.begin; y < patch.ys.end; ++y) {
        for (int32_t x = patch.xs.begin; x < patch.xs.end; ++x) {
          for_each_lane(count, [&](int64_t lane) {
            states.set(lane, kernel.combine(states.get(lane), kernel.load(patch, y, x, first + lane)));
          });
        }
      }
      for_each_lane(count, [&](int64_t lane) { kernel.store(row, first + lane, states.get(lane)); });
    }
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
  if constexpr (kLoopOf<Kernel> == Loop::patches) {
    share_out(extent.rows, work, [&](int64_t begin, int64_t end) { fold_patches(kernel, begin, end, extent.columns); });
  } else if constexpr (kLoopOf<Kernel> == Loop::rows) {
    constexpr int64_t kFoldPenalty = 8;
    share_out(extent.rows, work * kFoldPenalty,
              [&](int64_t begin, int64_t end) { fold_rows(kernel, begin, end, extent.columns); });
  } else if constexpr (kLoopOf<Kernel> == Loop::columns) {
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

}  // namespace spillway::device::cpu
