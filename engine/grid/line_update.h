// What all of the CPU's stencil loops do for the cells of one row.
#pragma once

#include <bit>

#include "engine/grid/cell_block.h"
#include "engine/grid/cpu_views.h"
#include "engine/grid/stencil.h"

namespace spillway::grid::cpu {

/// Calls `compute(i)` in a vector loop. If the rule is watched, says whether any of the results was not finite.
template <class Rule, class Compute>
bool compute_watched(const int64_t count, const Compute& compute) {
  using Bits = BitsOf<typename Rule::Real>;
  Bits suspicion = 0;
  if constexpr (Rule::kWatched) {
#pragma omp simd reduction(| : suspicion)
    for (int64_t i = 0; i < count; ++i) suspicion |= std::bit_cast<Bits>(compute(i) * 0);
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) compute(i);
  }
  return (suspicion << 1) != 0;  // A finite number times zero has no bit but its sign.
}

template <class Rule>
class LineUpdate {
 public:
  using Real = typename Rule::Real;
  using State = typename Rule::State;

  LineUpdate(const SlabUpdate& update, int64_t plane, int64_t row)
      : update_(update),
        around_(update.previous, plane, row),
        start_(reinterpret_cast<const Real*>(update.start) + update.offset_of(plane, row, update.start_first_row)),
        out_(reinterpret_cast<Real*>(update.out) + update.offset_of(plane, row, update.out_first_row)) {}

  CellView<Real, Rule::kHalo> cell(int64_t column) const { return {around_, start_, column}; }

  template <Axis kAxis>
  FaceLine<Real, Rule::kHalo, kAxis> faces(int side) const {
    return {update_.previous.grid, around_, side};
  }

  /// Column 0 of a variable's results.
  SPILLWAY_HD Real* out(int variable) const { return out_ + variable * around_.stride; }

  /// Stores `state_of(i)` in the `i`th of `columns`, and finishes them.
  template <class StateOf>
  void fill(const Range columns, const StateOf& state_of) const {
    finish(columns,
           compute_watched<Rule>(columns.count, [&](int64_t i) { return store(columns.first + i, state_of(i)); }));
  }

  /// Sets the ghosts that stand for `columns`, and names the first of their results that is not finite.
  void finish(Range columns, bool is_suspect) const {
    for (int v = 0; v < Rule::kVariables; ++v) update_.previous.grid.fill_ghosts(out(v), columns.first, columns.end());
    if (is_suspect) raise_alarm(columns);
  }

 private:
  SPILLWAY_HD Real store(int64_t column, const State& state) const {
    device::unrolled<Rule::kVariables>([&](int v) { out_[v * around_.stride + column] = state[v]; });
    return sum_to_watch(state);
  }

  void raise_alarm(Range columns) const {
    const Grid& grid = update_.previous.grid;
    const int64_t first_cell = (around_.plane * grid.rows.cells + around_.row) * grid.columns.cells;
    for (int64_t column = columns.first; column < columns.end(); ++column) {
      for (int v = 0; v < Rule::kVariables; ++v) {
        if (!std::isfinite(out(v)[column])) return update_.alarm.raise((first_cell + column) * Rule::kVariables + v);
      }
    }
  }

  const SlabUpdate& update_;
  Surroundings<Real, Rule::kHalo> around_;
  const Real* start_;
  Real* out_;
};

}  // namespace spillway::grid::cpu
