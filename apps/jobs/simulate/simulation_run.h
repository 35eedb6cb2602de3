#pragma once

#include "apps/jobs/common/job.h"
#include "apps/jobs/simulate/blow_up.h"
#include "apps/jobs/simulate/recorder.h"
#include "apps/jobs/simulate/simulate_options.h"
#include "apps/jobs/simulate/timeline.h"

namespace spillway::jobs {

struct SimulateResult {
  double cell_steps_per_second() const { return step_seconds > 0 ? static_cast<double>(cells) / step_seconds : 0; }
  uint64_t disk_bytes_per_step() const { return stepping_disk_bytes / std::max<int64_t>(1, steps - resumed_from_step); }

  JobSummary job{};
  int64_t cells = 0;
  int64_t steps = 0;
  int64_t resumed_from_step = 0;
  double dt = 0;
  double step_seconds = 0;  ///< The mean, without set-up, the first and last frames and the last checkpoint.
  double mass_drift = 0;
  std::optional<double> water_drift{};
  int64_t frames = 0;
  std::vector<std::string> other_files{};  ///< Of slices and statistics.
  size_t state_bytes = 0;
  int64_t steps_per_pass = 0;
  uint64_t stepping_disk_bytes = 0;
  std::vector<std::string> unused_variables{};  ///< Of the file that an atmosphere starts from.
  std::vector<models::ForecastScore> verification{};
};

/// The tasks of a simulation: passes of steps, and the frames, sums and checks that ride along with them.
class SimulationRun final : public Workload {
 public:
  SimulationRun(Job& job, const SimulateOptions& options, models::Experiment& experiment, const Timeline& timeline,
                Recorder& recorder, Checkpoints& checkpoints);

  static std::optional<Pace> earlier_pace(const Checkpoints& checkpoints);

  size_t adapt(device::Device& device, schedule::Allowance allowance) override;
  size_t least_tile_bytes() const override {
    return grid::least_slab_planes(model_.grid()) * model_.grid().plane_bytes();
  }
  size_t task_bulk() const override;
  /// The tables and lines that grow with one axis of the grid.
  size_t ram_of_libraries() const override;
  void rehearse(schedule::TaskQueue& queue) override;
  void submit(schedule::TaskQueue& queue) override;
  size_t output_bytes() const override;
  double bytes_written(size_t spilled) const override;
  std::string fewer_writes() const override { return "a coarser ``grid``"; }
  size_t bytes_copied_at_end(double seconds) const override;

  /// All ranks call it.
  SimulateResult result();

 private:
  struct Submission;

  void resume(const CheckpointReader& file, const io::Json& saved);
  /// Each rank has found the masses and scores of its own planes.
  void merge_findings();
  /// The same as tasks, for what a checkpoint holds and for the leader alone.
  void send_findings(Submission& submission);
  Snapshot::Description describe_state(Submission& submission);
  Snapshot snapshot(Submission& submission);
  void survey(Submission& submission, std::vector<double>& totals, Recorder::Occasion occasion);
  void submit_passes(Submission& submission, int64_t steps);
  void submit_pass(Submission& submission, int64_t steps);
  void submit_check(Submission& submission);

  Job& job_;
  const SimulateOptions& options_;
  const models::Model& model_;
  const std::vector<std::string>& unused_variables_;
  std::vector<models::Verification>& verifications_;
  const Timeline& timeline_;
  Recorder& recorder_;
  Checkpoints& checkpoints_;
  grid::Skew skew_;
  std::optional<grid::Slabs> slabs_;

  std::array<std::vector<double>, 2> totals_;  // The model's for each plane, at the start and at the end.
  int64_t longest_pass_ = 0;
  Clock::time_point began_;
  uint64_t disk_bytes_before_ = 0;
  double stepping_seconds_ = 0;
  uint64_t stepping_disk_bytes_ = 0;
};

}  // namespace spillway::jobs
