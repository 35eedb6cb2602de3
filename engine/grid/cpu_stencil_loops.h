#pragma once

#include "engine/device/cpu/loops.h"
#include "engine/grid/line_update.h"

namespace spillway::cpu {

/// One thread's part of a slab.
struct CellBlock {
  Range planes;
  Range rows;
  Range columns;
};

template <class Rule>
SPILLWAY_VECTOR_CLONES void update_cells(const Rule stencil, const SlabUpdate& update, const CellBlock block) {
  const int64_t end = block.columns.end();
  for (int64_t row = block.rows.first; row < block.rows.end(); ++row) {
    for (int64_t plane = block.planes.first; plane < block.planes.end(); ++plane) {
      const LineUpdate<Rule> line(update, plane, row);
#pragma omp simd
      for (int64_t column = block.columns.first; column < end; ++column) line.compute(stencil, column);
      line.finish(block.columns.first, end);
    }
  }
}

/// The fluxes through a run of faces, kept until the cells on their other side have been computed.
template <class Rule>
class FluxRun {
 public:
  using Line = LineUpdate<Rule>;
  using State = typename Rule::State;
  static constexpr int64_t kMostCells = 1024 / sizeof(typename Rule::Real);

  template <Axis kAxis>
  void fill(const Rule& stencil, const Line& line, int64_t first, int64_t count) {
    const auto faces = line.template faces<kAxis>(0);
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) put(i, Line::flux(stencil, faces, first + i));
  }

  SPILLWAY_HD State difference_along(int64_t i) const {
    State difference;
    unrolled<Rule::kVariables>([&](int v) { difference[v] = fluxes_[v][i + 1] - fluxes_[v][i]; });
    return difference;
  }

  /// Returns `upper` less the flux that was kept, and keeps `upper`.
  SPILLWAY_HD State move_on(int64_t i, const State& upper) {
    State difference;
    unrolled<Rule::kVariables>([&](int v) { difference[v] = upper[v] - fluxes_[v][i]; });
    put(i, upper);
    return difference;
  }

 private:
  SPILLWAY_HD void put(int64_t i, const State& flux) {
    unrolled<Rule::kVariables>([&](int v) { fluxes_[v][i] = flux[v]; });
  }

  alignas(Grid::kCacheLineBytes) Values<Values<typename Rule::Real, kMostCells + 16>, Rule::kVariables> fluxes_;
};

/// Each plane that is worked on at once keeps the fluxes from the row before.
inline constexpr int64_t kPlanesWithRowFluxes = 8;

template <class Rule>
SPILLWAY_VECTOR_CLONES void update_cells_from_fluxes(const Rule stencil, const SlabUpdate& update,
                                                     const CellBlock block) {
  using Line = LineUpdate<Rule>;
  FluxRun<Rule> between_columns;
  FluxRun<Rule> between_planes;
  std::array<FluxRun<Rule>, Rule::kHasRowFluxes ? kPlanesWithRowFluxes : 1> rows_of_planes;
  const int64_t first = block.columns.first;
  const int64_t count = block.columns.count;

  for (int64_t row = block.rows.first; row < block.rows.end(); ++row) {
    for (int64_t plane = block.planes.first; plane < block.planes.end(); ++plane) {
      const Line line(update, plane, row);
      FluxRun<Rule>& between_rows = rows_of_planes[Rule::kHasRowFluxes ? plane - block.planes.first : 0];
      between_columns.template fill<Axis::columns>(stencil, line, first, count + 1);
      if (plane == block.planes.first) between_planes.template fill<Axis::planes>(stencil, line, first, count);
      if constexpr (Rule::kHasRowFluxes) {
        if (row == block.rows.first) between_rows.template fill<Axis::rows>(stencil, line, first, count);
      }

      const auto to_next_plane = line.template faces<Axis::planes>(1);
      [[maybe_unused]] const auto to_next_row = line.template faces<Axis::rows>(1);
      const auto compute = [&](int64_t i) {
        typename Rule::State across_rows{};
        if constexpr (Rule::kHasRowFluxes)
          across_rows = between_rows.move_on(i, Line::flux(stencil, to_next_row, first + i));
        line.compute(stencil, first + i, between_columns.difference_along(i),
                     between_planes.move_on(i, Line::flux(stencil, to_next_plane, first + i)), across_rows);
      };
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) compute(i);
      line.finish(first, first + count);
    }
  }
}

template <class Rule>
void update_block(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  if constexpr (Rule::kHasFluxes) {
    const int64_t most_planes = Rule::kHasRowFluxes ? kPlanesWithRowFluxes : block.planes.count;
    constexpr int64_t kMostColumns = FluxRun<Rule>::kMostCells;
    for (int64_t plane = block.planes.first; plane < block.planes.end(); plane += most_planes) {
      for (int64_t column = block.columns.first; column < block.columns.end(); column += kMostColumns) {
        update_cells_from_fluxes(
            stencil, update,
            {block.planes.overlap({plane, most_planes}), block.rows, block.columns.overlap({column, kMostColumns})});
      }
    }
  } else {
    update_cells(stencil, update, block);
  }
}

/// Threads share the rows or columns where there are enough, so that each reads what it wrote in the stage before.
template <class Rule>
void run_stencil(const SlabUpdate& update, Range planes, const Rule& stencil) {
  const Grid& grid = update.previous.grid;
  const Range rows{0, grid.rows.cells};
  const Range columns{0, grid.columns.cells};
  const int64_t work = planes.count * rows.count * columns.count * 4 * Rule::kVariables * Rule::kHalo;
  const auto run = [&](const CellBlock& block) {
    if (block.planes.count > 0 && block.rows.count > 0 && block.columns.count > 0) update_block(stencil, update, block);
  };
  constexpr int64_t kManyParts = 16;
  if (rows.count >= kManyParts) {
    share_out(rows.count, work, [&](int64_t begin, int64_t end) { run({planes, {begin, end - begin}, columns}); });
  } else if (columns.count / kColumnRun >= std::min(kManyParts, planes.count)) {
    share_out_columns(columns.count, work, [&](int64_t begin, int64_t end) {
      run({planes, rows, {begin, end - begin}});
    });
  } else {
    share_out(planes.count, work, [&](int64_t begin, int64_t end) {
      run({{planes.first + begin, end - begin}, rows, columns});
    });
  }
}

}  // namespace spillway::cpu
