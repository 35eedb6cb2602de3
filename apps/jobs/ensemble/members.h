#pragma once

#include "apps/jobs/common/job.h"
#include "apps/jobs/simulate/simulate_options.h"
#include "engine/grid/slabs.h"

namespace spillway::jobs {

/// The models and the first states of an ensemble: the members of the files that a run starts from, or else perturbed
/// copies of the case's own state. All first states wait in scratch, so that only one is ever held.
class Members {
 public:
  /// Throws `InputError`.
  Members(Job& job, const SimulateOptions& options, int64_t count);

  int64_t size() const { return std::ssize(models_); }
  const models::Model& model(int64_t member = 0) const { return *models_[member]; }
  /// Those of the first, with limits on the time step that suit all.
  const models::ModelFacts& facts() const { return facts_; }
  /// All of the first member's but its model.
  const models::Experiment& experiment() const { return experiment_; }
  /// Where they come from, for the user.
  std::string describe() const;
  void fit_step(double dt);

  size_t staged_bytes() const { return size() * model().grid().bytes(); }
  size_t ram_to_stage() const { return ram_to_set_up_ + round_up(model().grid().plane_bytes(), kPageBytes); }
  /// Before any tile is read. A dry run leaves it out.
  void stage();
  schedule::Tile first_slab(schedule::TaskQueue& queue, int64_t member, Range planes) const;

 private:
  enum class Source : uint8_t { one_state, axis, files };

  void choose_source(int64_t count);
  bool has_a_member_in_each_file() const;
  models::CaseSettings settings_of(int64_t member) const;
  models::Experiment set_up(const models::CaseSettings& settings) const;
  void add(std::unique_ptr<models::Model> model);

  Job& job_;
  const SimulateOptions& options_;
  Source source_ = Source::one_state;
  models::CaseSettings first_settings_;  // `experiment_` refers to them.
  models::Experiment experiment_;
  models::ModelFacts facts_;
  std::vector<std::unique_ptr<models::Model>> models_;
  memory::Reservation tables_;
  size_t ram_to_set_up_ = 0;
  std::shared_ptr<sys::File> staged_;
};

}  // namespace spillway::jobs
