// A kernel is a small struct that states the mathematics of one point; each device supplies the loop.
#pragma once

#include "engine/device/device.h"
#include "engine/device/ports.h"
#include "engine/device/view.h"

namespace spillway::device {

/// What a kernel asks for in its `static constexpr Loop kLoop`. One without that gets `points`. Below, `values` are the
/// numbers of its ports, if it has any. A kernel that needs no more than those may leave out the row and the column.
enum class Loop : uint8_t {
  /// Calls `kernel(row, column, values...)` for every point, in any order. Rows for which an optional `skips(row)` is
  /// true are left out. A kernel with much to work out for a row has `along(row)` instead, whose result takes the
  /// column.
  points,

  /// Folds each row into one `Kernel::State`, in an order that depends only on the device and the extent:
  ///
  ///     State identity() const;
  ///     State load(row, column, values...) const;  // Called once for each point, so it may write there.
  ///     State combine(State, State) const;
  ///     void store(row, State) const;
  rows,

  /// The same for each column, ending in `store(column, State)`.
  columns,
  /// The same for each column of each run of `strip_rows` rows, ending in `store(strip, column, State)`.
  strips,
  /// For each point, folds a rectangle that depends on its row, line by line:
  ///
  ///     Patch patch(row) const;
  ///     State load(patch, y, x, column, inputs...) const;
  ///     void store(row, column, State, outputs...) const;
  patches,

  /// That of `Then`.
  chain,
};

/// Two kernels in one launch, each of `points`, `rows` or another chain. A row goes through the first and then the
/// second, which so finds it in the cache, and sees what the first has stored for that row.
template <class First, class Second>
struct Then {
  static constexpr Loop kLoop = Loop::chain;

  First first;
  Second second;
};

template <class Kernel, class = void>
inline constexpr Loop kLoopOf = Loop::points;
template <class Kernel>
inline constexpr Loop kLoopOf<Kernel, std::void_t<decltype(Kernel::kLoop)>> = Kernel::kLoop;

struct NoSettings {};

/// What most folds derive from.
template <class Number>
struct Summing {
  using State = Number;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
};

template <class Kernel, class... Argument>
concept VisitsWith = requires(const Kernel& kernel, Argument... arguments) {
  kernel(arguments...);
};
template <class Kernel, class... Argument>
concept LoadsWith = requires(const Kernel& kernel, Argument... arguments) {
  kernel.load(arguments...);
};

template <class Kernel, class Index, class... Value>
SPILLWAY_HD void visit_point(const Kernel& kernel, Index row, Index column, Value&... values) {
  if constexpr (VisitsWith<Kernel, Index, Index, Value&...>) {
    kernel(row, column, values...);
  } else {
    kernel(values...);
  }
}

template <class Kernel, class Index, class... Value>
SPILLWAY_HD auto load_point(const Kernel& kernel, Index row, Index column, Value&... values) {
  if constexpr (LoadsWith<Kernel, Index, Index, Value&...>) {
    return kernel.load(row, column, values...);
  } else {
    return kernel.load(values...);
  }
}

template <class Kernel>
SPILLWAY_HD int64_t rows_in_strip(const Kernel& kernel, Extent extent) {
  if constexpr (kLoopOf<Kernel> == Loop::strips) {
    return kernel.strip_rows;
  } else {
    return extent.rows > 0 ? extent.rows : 1;
  }
}

template <class Kernel>
SPILLWAY_HD void store_column(const Kernel& kernel, int64_t strip, int64_t column, typename Kernel::State state) {
  if constexpr (kLoopOf<Kernel> == Loop::strips) {
    kernel.store(strip, column, state);
  } else {
    kernel.store(column, state);
  }
}

/// Defined in loops.cuh. A family of kernels instantiates it in one .cu file, which nvcc compiles for both
/// devices, or the C++ compiler for the CPU alone.
template <class Kernel>
void launch(Device& device, Extent extent, const Kernel& kernel);

}  // namespace spillway::device
