// A kernel is a small struct that states the mathematics of one point; each device supplies the loop.
#pragma once

#include "engine/device/device.h"
#include "engine/device/view.h"

namespace spillway::device {

/// What a kernel asks for in its `static constexpr Loop kLoop`. One without that gets `points`.
enum class Loop : uint8_t {
  /// Calls `kernel(row, column)` for every point, in any order. Rows for which an optional `skips(row)` is true
  /// are left out. A kernel with much to work out for a row has `along(row)` instead, whose result takes the column.
  points,

  /// Folds each row into one `Kernel::State`, in an order that depends only on the device and the extent:
  ///
  ///     State identity() const;
  ///     State load(row, column) const;  // Called once for each point, so it may write there.
  ///     State combine(State, State) const;
  ///     void store(row, State) const;
  rows,

  /// The same for each column, ending in `store(column, State)`.
  columns,
  /// For each point, folds a rectangle that depends on its row, line by line:
  ///
  ///     Patch patch(row) const;
  ///     State load(patch, y, x, column) const;
  ///     void store(row, column, State) const;
  patches,
};

template <class Kernel, class = void>
inline constexpr Loop kLoopOf = Loop::points;
template <class Kernel>
inline constexpr Loop kLoopOf<Kernel, std::void_t<decltype(Kernel::kLoop)>> = Kernel::kLoop;

struct NoSettings {};

/// Defined in loops.cuh. A family of kernels instantiates it in one .cu file, which nvcc compiles for both
/// devices, or the C++ compiler for the CPU alone.
template <class Kernel>
void launch(Device& device, Extent extent, const Kernel& kernel);

}  // namespace spillway::device
