// The stages of one step: three of Runge-Kutta, each with its slow tendencies, its acoustic substeps and its transport.
#pragma once

#include "apps/models/weather/storm/setup.h"
#include "engine/grid/scheme.h"

namespace spillway::models::storm {

enum class Work : uint8_t { viscosity, tendencies, forcing, substep, flow, first_limit, second_limit, transport };

/// The levels that a stage may read. `air` is the latest estimate of the state.
enum class Source : uint8_t { start, air, eddies, slow, forcing, sound, flow, shares };

struct Operation {
  bool is_last() const { return runge_kutta == 2; }

  Work work;
  int runge_kutta;  ///< From 0.
  int substeps;     ///< Of that stage.
  int substeps_done;
  grid::Stage stage;
  std::vector<Source> sources;  ///< For each input of `stage`.
};

/// `substeps` are those of a whole step.
std::vector<Operation> plan_step(const Setup& setup, int substeps);

/// What kernels need of a run besides the sounding.
struct Coefficients {
  const grid::Grid& grid;
  std::array<double, 3> per_spacing;
  const Physics& physics;
  double mixing_length;
  double most_eddy_viscosity;
};

/// Launches an operation's kernels.
template <class Real>
void perform(device::Device& device, const grid::SlabUpdate& update, const Operation& operation,
             const Coefficients& coefficients);

}  // namespace spillway::models::storm
