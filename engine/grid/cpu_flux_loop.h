// The CPU's loop for a `FluxStencil`, which keeps the fluxes through short runs of faces on the stack.
#pragma once

#include "engine/device/cpu/loops.h"
#include "engine/grid/line_update.h"

namespace spillway::grid::cpu {

/// The fluxes through the faces of a run of cells along a row.
template <class Rule>
struct alignas(Grid::kCacheLineBytes) FluxRun {
  static constexpr int64_t kMostCells = 1024 / sizeof(typename Rule::Real);

  SPILLWAY_HD void put(int64_t i, const typename Rule::State& flux) {
    device::unrolled<Rule::kVariables>([&](int v) { fluxes[v][i] = flux[v]; });
  }

  SPILLWAY_HD typename Rule::State less(const FluxRun& lower, int64_t i, int64_t shift = 0) const {
    typename Rule::State difference;
    device::unrolled<Rule::kVariables>([&](int v) { difference[v] = fluxes[v][i + shift] - lower.fluxes[v][i]; });
    return difference;
  }

  device::Values<device::Values<typename Rule::Real, kMostCells + 16>, Rule::kVariables> fluxes;
};

/// Going along an axis, the upper faces of one line are the lower faces of the next.
template <class Rule>
struct FluxPair {
  FluxRun<Rule>* lower;
  FluxRun<Rule>* upper;
};

// Each vector loop is a small function that takes its operands by value; within a larger one, GCC gives up on them.

template <class Rule, Axis kAxis>
SPILLWAY_VECTOR_CLONES void compute_fluxes(const Rule stencil,
                                           const FaceLine<typename Rule::Real, Rule::kHalo, kAxis> faces,
                                           const Range columns, FluxRun<Rule>& run) {
  using Face = FaceView<typename Rule::Real, Rule::kHalo, kAxis>;
  const auto compute = [&](int64_t i) { run.put(i, stencil.template flux<kAxis>(Face{faces, columns.first + i})); };
#pragma omp simd
  for (int64_t i = 0; i < columns.count; ++i) compute(i);
}

template <class Rule>
SPILLWAY_VECTOR_CLONES void apply_fluxes(const Rule stencil, const LineUpdate<Rule> line, const Range columns,
                                         const FluxRun<Rule>& along, const FluxPair<Rule> planes,
                                         const FluxPair<Rule> rows) {
  line.fill(columns, [&](int64_t i) {
    return next_state(stencil, line.cell(columns.first + i), along.less(along, i, 1),
                      planes.upper->less(*planes.lower, i), rows.upper->less(*rows.lower, i));
  });
}

/// Each plane that is worked on at once keeps the fluxes from the row before.
inline constexpr int64_t kPlanesWithRowFluxes = 8;

template <class Rule>
void update_runs_from_fluxes(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  std::array<FluxRun<Rule>, 4 + (Rule::kHasRowFluxes ? kPlanesWithRowFluxes : 0)> runs;
  FluxRun<Rule>& along = runs[0];
  FluxPair<Rule> planes{&runs[1], &runs[2]};
  FluxPair<Rule> rows{&runs[3], &runs[3]};
  std::array<FluxRun<Rule>*, kPlanesWithRowFluxes> below{};
  for (size_t plane = 0; plane + 4 < runs.size(); ++plane) below[plane] = &runs[plane + 4];

  const Range columns = block.columns;
  for (int64_t row = block.rows.first; row < block.rows.end(); ++row) {
    for (int64_t plane = 0; plane < block.planes.count; ++plane) {
      const LineUpdate<Rule> line(update, block.planes.first + plane, row);
      compute_fluxes(stencil, line.template faces<Axis::columns>(0), {columns.first, columns.count + 1}, along);
      if (plane == 0) compute_fluxes(stencil, line.template faces<Axis::planes>(0), columns, *planes.lower);
      compute_fluxes(stencil, line.template faces<Axis::planes>(1), columns, *planes.upper);
      if constexpr (Rule::kHasRowFluxes) {
        rows = {below[plane], rows.lower};
        if (row == block.rows.first) compute_fluxes(stencil, line.template faces<Axis::rows>(0), columns, *rows.lower);
        compute_fluxes(stencil, line.template faces<Axis::rows>(1), columns, *rows.upper);
        below[plane] = rows.upper;
      }
      apply_fluxes(stencil, line, columns, along, planes, rows);
      std::swap(planes.lower, planes.upper);
    }
  }
}

template <class Rule>
void update_cells_from_fluxes(const Rule& stencil, const SlabUpdate& update, const CellBlock& block) {
  const int64_t most_planes = Rule::kHasRowFluxes ? kPlanesWithRowFluxes : block.planes.count;
  constexpr int64_t kMostColumns = FluxRun<Rule>::kMostCells;
  for (int64_t plane = block.planes.first; plane < block.planes.end(); plane += most_planes) {
    for (int64_t column = block.columns.first; column < block.columns.end(); column += kMostColumns) {
      update_runs_from_fluxes(
          stencil, update,
          {block.planes.overlap({plane, most_planes}), block.rows, block.columns.overlap({column, kMostColumns})});
    }
  }
}

}  // namespace spillway::grid::cpu
