#pragma once

#include <algorithm>
#include <array>

#include "engine/core/units.h"
#include "engine/device/cpu/runs.h"
#include "engine/device/cpu/threads.h"
#include "engine/device/launch.h"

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

template <class Kernel>
void visit_row(const Kernel& kernel, int64_t row, int64_t begin, int64_t end) {
  if constexpr (requires { kernel.skips(row); }) {
    if (kernel.skips(row)) return;
  }
  if constexpr (requires { kernel.along(row); }) {
    const auto visit = kernel.along(row);
    for_each_lane(end - begin, [&](int64_t lane) { visit(begin + lane); });
  } else if constexpr (kHasPorts<Kernel>) {
    RunBuffers<Kernel> buffers;
    for (int64_t first = begin; first < end; first += kLongestRun) {
      const int64_t count = std::min(kLongestRun, end - first);
      const Run<Kernel> run(kernel, buffers, row, first, count);
      for_each_lane(count, [&](int64_t lane) {
        run.visit(lane, [&](auto&... values) { visit_point(kernel, row, first + lane, values...); });
      });
    }
  } else {
    for_each_lane(end - begin, [&](int64_t lane) { kernel(row, begin + lane); });
  }
}

/// `state` with one more point of a run, which begins at the column `first`.
template <class Kernel, class Which, class State>
State with_point(const Kernel& kernel, const Run<Kernel, Which>& run, int64_t row, int64_t first, int64_t lane,
                 State state) {
  run.visit(lane,
            [&](auto&... values) { state = kernel.combine(state, load_point(kernel, row, first + lane, values...)); });
  return state;
}

template <int64_t kLanes, class Kernel, class States>
typename Kernel::State join_lanes(const Kernel& kernel, States& states) {
  if constexpr (kLanes == 1) {
    return states.get(0);
  } else {
    for_each_lane(kLanes / 2, [&](int64_t lane) {
      states.set(lane, kernel.combine(states.get(lane), states.get(lane + kLanes / 2)));
    });
    return join_lanes<kLanes / 2>(kernel, states);
  }
}

template <class Kernel>
void fold_row(const Kernel& kernel, int64_t row, int64_t columns) {
  constexpr int64_t kLanes = 32;
  LaneStates<typename Kernel::State, kLanes> states;
  RunBuffers<Kernel> buffers;
  auto rest = kernel.identity();
  if (columns >= kLanes) for_each_lane(kLanes, [&](int64_t lane) { states.set(lane, kernel.identity()); });
  for (int64_t first = 0; first < columns; first += Run<Kernel>::kLongest) {
    const int64_t count = std::min(Run<Kernel>::kLongest, columns - first);
    const Run<Kernel> run(kernel, buffers, row, first, count);
    int64_t done = 0;
    for (; done + kLanes <= count; done += kLanes) {
      for_each_lane(kLanes, [&](int64_t lane) {
        states.set(lane, with_point(kernel, run, row, first, done + lane, states.get(lane)));
      });
    }
    for (; done < count; ++done) rest = with_point(kernel, run, row, first, done, rest);
  }
  kernel.store(row, columns >= kLanes ? kernel.combine(join_lanes<kLanes>(kernel, states), rest) : rest);
}

// Kernels are passed by value, so that the compiler knows that no store changes their fields.

template <class Kernel>
SPILLWAY_VECTOR_CLONES void visit_rectangle(const Kernel kernel, int64_t row_begin, int64_t row_end,
                                            int64_t column_begin, int64_t column_end) {
  for (int64_t row = row_begin; row < row_end; ++row) {
    if constexpr (kLoopOf<Kernel> == Loop::rows) {
      fold_row(kernel, row, column_end);
    } else {
      visit_row(kernel, row, column_begin, column_end);
    }
  }
}

template <class Kernel>
void visit_rows(const Kernel& kernel, int64_t row_begin, int64_t row_end, int64_t columns) {
  if constexpr (kLoopOf<Kernel> == Loop::chain) {
    constexpr int64_t kCachedPoints = 4096;
    const int64_t at_once = ceil_div(kCachedPoints, columns);
    for (int64_t row = row_begin; row < row_end; row += at_once) {
      visit_rows(kernel.first, row, std::min(row + at_once, row_end), columns);
      visit_rows(kernel.second, row, std::min(row + at_once, row_end), columns);
    }
  } else {
    visit_rectangle(kernel, row_begin, row_end, 0, columns);
  }
}

/// How many columns are folded side by side.
inline constexpr int64_t kColumnLanes = 4 * kColumnRun;

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_columns(const Kernel kernel, int64_t strip, int64_t row_begin, int64_t row_end,
                                         int64_t column_begin, int64_t column_end) {
  LaneStates<typename Kernel::State, kColumnLanes> states;
  RunBuffers<Kernel> buffers;
  for (int64_t first = column_begin; first < column_end; first += kColumnLanes) {
    const int64_t count = std::min(kColumnLanes, column_end - first);
    for_each_lane(count, [&](int64_t lane) { states.set(lane, kernel.identity()); });
    int64_t row = row_begin;
    if constexpr (!kHasPorts<Kernel>) {
      const auto fold_in = [&](auto... some_rows) {
        for_each_lane(count, [&](int64_t lane) {
          auto state = states.get(lane);
          ((state = kernel.combine(state, kernel.load(some_rows, first + lane))), ...);
          states.set(lane, state);
        });
      };
      // Several rows at a time spare loads and stores of the states.
      for (; row + 8 <= row_end; row += 8) fold_in(row, row + 1, row + 2, row + 3, row + 4, row + 5, row + 6, row + 7);
    }
    for (; row < row_end; ++row) {
      const Run<Kernel> run(kernel, buffers, row, first, count);
      for_each_lane(
          count, [&](int64_t lane) { states.set(lane, with_point(kernel, run, row, first, lane, states.get(lane))); });
    }
    for (int64_t lane = 0; lane < count; ++lane) store_column(kernel, strip, first + lane, states.get(lane));
  }
}

template <class Kernel>
SPILLWAY_VECTOR_CLONES void fold_patches(const Kernel kernel, int64_t row_begin, int64_t row_end, int64_t columns) {
  LaneStates<typename Kernel::State, kColumnLanes> states;
  RunBuffers<Kernel> buffers;
  for (int64_t row = row_begin; row < row_end; ++row) {
    const Patch patch = kernel.patch(row);
    for (int64_t first = 0; first < columns; first += kColumnLanes) {
      const int64_t count = std::min(kColumnLanes, columns - first);
      const auto fold_in = [&](int32_t y, int32_t x) {
        const Run<Kernel, InputPorts<Kernel>> run(kernel, buffers, patch.row(y, x), first, count);
        for_each_lane(count, [&](int64_t lane) {
          run.visit(lane, [&](auto... inputs) {
            states.set(lane, kernel.combine(states.get(lane), kernel.load(patch, y, x, first + lane, inputs...)));
          });
        });
      };
      for_each_lane(count, [&](int64_t lane) { states.set(lane, kernel.identity()); });
      for (int32_t y = patch.ys.begin; y < patch.ys.end; ++y) {
        for (int32_t x = patch.xs.begin; x < patch.xs.end; ++x) fold_in(y, x);
      }
      const Run<Kernel, OutputPorts<Kernel>> run(kernel, buffers, row, first, count);
      for_each_lane(count, [&](int64_t lane) {
        run.visit(lane, [&](auto&... outputs) { kernel.store(row, first + lane, states.get(lane), outputs...); });
      });
    }
  }
}

template <class Body>
void share_out_columns(int64_t columns, int64_t work, const Body& body) {
  share_out(ceil_div(columns, kColumnRun), work,
            [&](int64_t begin, int64_t end) { body(begin * kColumnRun, std::min(end * kColumnRun, columns)); });
}

/// Threads share the strips, and where those are few the columns too.
template <class Kernel>
void fold_strips(Extent extent, const Kernel& kernel, int64_t work) {
  const int64_t rows = rows_in_strip(kernel, extent);
  const int64_t runs = ceil_div(extent.columns, kColumnRun);
  share_out(std::max<int64_t>(1, ceil_div(extent.rows, rows)) * runs, work, [&](int64_t begin, int64_t end) {
    for (int64_t strip = begin / runs; strip * runs < end; ++strip) {
      fold_columns(kernel, strip, strip * rows, std::min((strip + 1) * rows, extent.rows),
                   std::max<int64_t>(0, begin - strip * runs) * kColumnRun,
                   std::min((end - strip * runs) * kColumnRun, extent.columns));
    }
  });
}

template <class Kernel>
void run_loop(Extent extent, const Kernel& kernel) {
  const int64_t work = work_of<Kernel>(extent);
  if constexpr (kLoopOf<Kernel> == Loop::patches) {
    share_out(extent.rows, work, [&](int64_t begin, int64_t end) { fold_patches(kernel, begin, end, extent.columns); });
  } else if constexpr (kLoopOf<Kernel> == Loop::rows || kLoopOf<Kernel> == Loop::chain) {
    constexpr int64_t kFoldPenalty = 8;
    share_out(extent.rows, work * kFoldPenalty,
              [&](int64_t begin, int64_t end) { visit_rows(kernel, begin, end, extent.columns); });
  } else if constexpr (kLoopOf<Kernel> != Loop::points) {
    if (extent.columns > 0) fold_strips(extent, kernel, work);
  } else if (extent.rows >= std::min<int64_t>(32, extent.columns / kColumnRun)) {
    share_out(extent.rows, work, [&](int64_t begin, int64_t end) { visit_rows(kernel, begin, end, extent.columns); });
  } else {
    share_out_columns(extent.columns, work,
                      [&](int64_t begin, int64_t end) { visit_rectangle(kernel, 0, extent.rows, begin, end); });
  }
}

}  // namespace spillway::device::cpu
