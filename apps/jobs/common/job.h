#pragma once

#include "apps/jobs/common/disk_space.h"
#include "apps/jobs/common/estimate.h"
#include "apps/jobs/common/input_files.h"
#include "apps/jobs/common/job_options.h"
#include "apps/jobs/common/job_summary.h"
#include "apps/jobs/common/progress.h"
#include "apps/jobs/common/workload.h"
#include "engine/estimate/estimator.h"
#include "engine/schedule/engine.h"
#include "engine/system/machine.h"
#include "engine/system/output_lock.h"

namespace spillway::jobs {

/// What the user asked for, unless that is more than the process can have.
size_t ram_budget(const sys::Machine& machine, std::optional<Size> asked);

/// Gives a workload a device and budgets, refuses it if it cannot fit, and runs it.
class Job {
 public:
  /// One that `keeps_checkpoints` is not stopped by the engine or the clock: it chooses its moment itself.
  Job(const JobOptions& options, Listener& listener, const StopFlag& stop, bool keeps_checkpoints = false);

  /// For one that finds out later, but before any work has begun.
  void keep_checkpoints(bool keeps);

  const JobOptions& options() const { return options_; }
  Reporter& reporter() { return reporter_; }
  memory::Host& host() { return host_; }
  const sys::Machine& machine() const { return machine_; }

  ranks::Team& team() const { return *options_.team; }
  /// Only the leader checks, claims and writes results.
  bool leads() const { return team().rank().leads(); }
  /// Throws `InputError` unless the files of `inputs` have the same size and time on all ranks.
  void require_same_inputs(const std::vector<std::string>& inputs) const;

  Clock::time_point began() const { return began_; }

  /// Keeps other processes from writing the result at `path`.
  void claim_output(const std::filesystem::path& path);
  /// `path` itself, or in a dry run a place in scratch. Throws `InputError` if a file has appeared there, or in that
  /// folder, since `require_free` found none.
  std::filesystem::path place_to_write(const std::filesystem::path& path) const;
  void require_free(const std::filesystem::path& path, const std::vector<std::string>& inputs,
                    bool may_replace = false) const;

  /// A dry run only prices the work. It returns its estimate, and the caller then publishes nothing.
  std::optional<Estimate> run(Workload& workload);

  /// In a dry run, how long the tasks would take that have finished.
  double seconds_estimated() const { return estimator_ ? estimator_->cost().seconds : 0; }

  /// "RAM 31.0 MiB", for progress. Any thread may call it while the workload runs.
  std::string describe_memory() const;

  JobSummary summary() const;
  /// All ranks call it, each with what it has done.
  JobSummary summary_of_ranks(const char* work_unit, int64_t work_done) const;

 private:
  std::unique_ptr<device::Gpu> choose_gpu();
  void start_on_gpu(Workload& workload);
  void start_on_cpu(Workload& workload, const std::string& reason);
  schedule::Footprint rehearse(Workload& workload, size_t vram);
  void require_ram(const Workload& workload, const schedule::Footprint& footprint) const;
  void warn_of_wear(const Workload& workload, const schedule::Footprint& footprint, size_t vram);
  void start_engine(Workload& workload, const schedule::Footprint& footprint, size_t vram);
  Estimate estimate(Workload& workload, const schedule::Footprint& footprint, const schedule::Layout& layout);

  Clock::time_point began_ = Clock::now();
  JobOptions options_;
  Reporter reporter_;
  sys::Machine machine_ = options_.team->examine_share();
  bool keeps_checkpoints_ = false;
  StopFlag stop_;
  memory::Host host_;
  std::unique_ptr<sys::OutputLock> output_lock_;
  mutable std::vector<std::filesystem::path> free_names_;  // Of results that have not been begun.
  DiskNeeds disk_needs_;
  std::optional<memory::Budget> vram_;
  std::unique_ptr<device::Device> device_;
  memory::Reservation device_heap_;
  memory::Reservation library_heap_;
  schedule::Placement placement_ = schedule::Placement::host;
  bool prepared_ = false;
  estimate::AssumedGpu* assumed_gpu_ = nullptr;  // The device, if this machine does not have it.
  std::optional<schedule::Trace> trace_;
  std::optional<schedule::Engine> engine_;
  std::optional<estimate::Estimator> estimator_;
  std::optional<Estimate> estimate_;
  double stall_seconds_ = 0;
};

}  // namespace spillway::jobs
