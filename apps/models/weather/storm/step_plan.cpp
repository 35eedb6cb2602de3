#include "apps/models/weather/storm/step_plan.h"

#include <map>

#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {
namespace {

class StepPlanner {
 public:
  StepPlanner(const Setup& setup, int substeps) : variables_(setup.variables()), mixes_(setup.physics.mixes()) {
    for (; runge_kutta_ < 3; ++runge_kutta_) add_runge_kutta_stage(ceil_div(substeps, 3 - runge_kutta_));
  }

  std::vector<Operation> operations;

 private:
  using Reads = std::vector<std::pair<Source, int>>;  // With their halos.

  void add_runge_kutta_stage(int substeps) {
    using enum Source;
    constexpr int kReach = grid::StaggeredLines<float>::kReach;
    const bool is_last = runge_kutta_ == 2;
    const auto with_eddies = [&](Reads reads) {
      if (is_last && mixes_) reads.emplace_back(eddies, 1);
      return reads;
    };
    substeps_ = substeps;
    const size_t first = operations.size();
    if (is_last && mixes_) add(Work::viscosity, "viscosity", eddies, 1, {{air, 1}});
    add(Work::tendencies, "slow tendencies", slow, kTendencyCount, with_eddies({{air, kReach}}));
    operations[first].stage.break_order = 1;

    add(Work::forcing, "acoustic forcing", forcing, kForcingCount, {{air, 1}, {slow, 1}, {start, 1}});
    levels_[sound] = levels_[forcing];
    for (int done = 1; done < substeps; ++done) {
      add(Work::substep, "acoustic substep", sound, kSoundCount, {{sound, 1}, {forcing, 1}});
      operations.back().substeps_done = done;
    }
    add(Work::flow, "fluxes", flow, flux_of(variables_),
        with_eddies({{air, kReach}, {slow, 0}, {start, 0}, {forcing, 1}, {sound, 1}}));
    operations.back().stage.break_order = is_last ? 2 : 3;

    Reads reads{{flow, 1}, {air, 1}, {slow, 0}, {start, 0}};
    if (is_last) {
      add(Work::first_limit, "flux limiter", shares, variables_ - kVapour, {{flow, 1}, {start, 0}});
      add(Work::second_limit, "flux limiter", shares, variables_ - kVapour, {{flow, 1}, {start, 0}, {shares, 1}});
      reads.emplace_back(shares, 1);
    }
    add(Work::transport, "transport", air, is_last ? variables_ : variables_ + 1, reads);
  }

  void add(Work work, const char* name, Source made, int variables, const Reads& reads) {
    Operation operation{work, runge_kutta_, substeps_, 0, {name, variables, {}}, {}};
    for (const auto& [source, halo] : reads) {
      operation.stage.inputs.push_back({levels_.at(source), halo});
      operation.sources.push_back(source);
    }
    operations.push_back(std::move(operation));
    levels_[made] = static_cast<int>(operations.size());
  }

  int variables_;
  bool mixes_;
  int runge_kutta_ = 0;
  int substeps_ = 0;
  std::map<Source, int> levels_{{Source::start, 0}, {Source::air, 0}};
};

}  // namespace

std::vector<Operation> plan_step(const Setup& setup, int substeps) { return StepPlanner(setup, substeps).operations; }

}  // namespace spillway::models::storm
