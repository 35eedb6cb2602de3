// A grid's state in one plain array, as a stepper's start and as what its results are compared with.
#pragma once

#include "engine/grid/stepper.h"
#include "tests/support/rooms.h"

namespace spillway::test {

using CellIndex = std::array<int64_t, 3>;  // Column, row, plane.

/// A whole state in the order plane, row, variable, column.
struct PlainState {
  explicit PlainState(const Grid& shape) : grid(shape), values(grid.cells() * grid.variables) {}

  double& at(int variable, CellIndex index) {
    const auto [column, row, plane] = index;
    return values[((grid.planes.resolve(plane).index * grid.rows.cells + grid.rows.resolve(row).index) *
                       grid.variables +
                   variable) *
                      grid.columns.cells +
                  grid.columns.resolve(column).index];
  }

  Observer fetcher(int64_t after_step) {
    const auto copy = [this](const Window& window, Bytes /*workspace*/) {
      for (int64_t plane = window.planes.first; plane < window.planes.end(); ++plane) {
        for (int64_t line = 0; line < grid.rows.cells * grid.variables; ++line) {
          const auto variable = static_cast<int>(line % grid.variables);
          window.copy_line(plane, line / grid.variables, variable, &at(variable, {0, line / grid.variables, plane}));
        }
      }
    };
    return {after_step, [copy](const SlabLook& slab) { slab.on_host("fetch", copy); }};
  }

  Grid grid;
  std::vector<double> values;
};

class StoredStart : public Scheme {
 public:
  explicit StoredStart(const Grid& grid) : first(grid) {}
  const Grid& grid() const override { return first.grid; }

  void initialize(int64_t plane, Range rows, std::span<double> values) const override {
    auto next = values.begin();
    for (int variable = 0; variable < grid().variables; ++variable) {
      for (int64_t row = rows.first; row < rows.end(); ++row)
        next = std::copy_n(&first.at(variable, {0, row, plane}), grid().columns.cells, next);
    }
  }

  mutable PlainState first;
};

}  // namespace spillway::test
