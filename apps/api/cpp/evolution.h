// Steps of a user's rule over some fields, as nodes of an expression.
#pragma once

#include "apps/api/cpp/array_recipe.h"
#include "engine/expression/strided_copies.h"
#include "engine/grid/stepper.h"

namespace spillway {

/// A scheme whose fields come from arrays and go back into them. Where another has the length of a step, in
/// `SlabUpdate::dt`, it gets the number of steps that came before.
class FieldScheme : public grid::Scheme {
 public:
  void initialize(int64_t /*plane*/, Range /*rows*/, std::span<double> /*values*/) const final {
    throw std::logic_error("tasks give this scheme its first state");
  }

  virtual ElementType type_of(size_t field) const = 0;
  /// Whether it is a kernel that the program compiled, and so runs as those of a simulation do.
  virtual bool is_kernel() const = 0;
  /// Throws if it cannot run on the device of `queue`.
  virtual grid::Skew skew_for(schedule::TaskQueue& queue, const grid::SkewRoom& room) const = 0;

  /// The part of the fields' first axis that a slab has.
  virtual Range planes_in(const grid::Slabs& slabs, int64_t slab) const = 0;
  virtual int64_t slab_with(const grid::Slabs& slabs, int64_t plane) const = 0;
  /// Of a field's cells in any slab.
  virtual expression::Placing placing(size_t field) const = 0;
  /// A copy of `columns` into a slab, and whatever else must be filled from those.
  virtual std::vector<expression::StridedCopy> with_ghosts(const expression::StridedCopy& lines,
                                                           Range /*columns*/) const {
    return {lines};
  }

  /// Submits a task that fails if the rule has gone wrong since the last call.
  virtual void check(grid::Stepper& /*stepper*/, schedule::Turnstile& /*order*/) const {}
};

struct Timeline {
  int64_t steps = 1;
  int64_t every = 0;  ///< Steps between frames, or 0 for only the last state.
  double dt = 1;
  double start = 0;

  /// The first has the state before any step, and the last the state after all.
  int64_t frames() const { return ceil_div(steps, every) + 1; }
  int64_t step_of(int64_t frame) const { return std::min(steps, frame * every); }
};

struct EvolutionPlan {
  Timeline timeline;
  /// The type and the labels of each field that changes. The fields after those are fixed.
  std::vector<jobs::Labelled> results;
  /// Is given the fields of one job, to which it may give one shape.
  std::function<std::unique_ptr<FieldScheme>(std::vector<jobs::Labelled>& fields, Workspace&)> make_scheme;
  std::optional<io::Json> operation;
  detail::ArrayRecipe::RuleNotes rule;
};

/// One array for each of the plan's results. A job that needs several takes the steps once.
std::vector<Array> evolve_arrays(const std::vector<Array>& fields, const EvolutionPlan& plan);

}  // namespace spillway
