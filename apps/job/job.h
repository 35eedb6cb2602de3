#pragma once

#include "apps/job/console.h"
#include "apps/job/job_options.h"
#include "engine/memory/machine.h"
#include "engine/schedule/engine.h"

namespace spillway {

/// What a command runs on the engine. It outlives the engine, so its tasks may refer to it.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Is told the budgets before each rehearsal, where its answer does not depend on how it cuts its work. Returns
  /// the `burst` of its footprint.
  virtual size_t adapt(Device& /*device*/, Allowance /*allowance*/) { return 0; }

  /// How many of the CPU's threads its kernels should have, beside the threads that read.
  virtual int kernel_threads(int threads) const { return threads; }

  /// Submits the largest task of every kind, with as many tiles alive as there will be. Nothing runs.
  virtual void rehearse(TaskQueue& queue) = 0;

  virtual size_t least_ram_to_prepare() const { return 0; }

  /// Gets the inputs ready, keeping up to `spare_ram` for them.
  virtual void prepare(size_t /*spare_ram*/) {}

  virtual void submit(TaskQueue& queue) = 0;

  /// Below this, a smaller `--tile` changes nothing.
  virtual size_t least_tile_bytes() const { return kPageBytes; }
  /// An option with which its host tasks would fit, such as "--shuffle-window 2MiB"; or nothing.
  virtual std::string smaller_host_tasks(size_t /*allowed_bytes*/) const { return ""; }
};

/// What every job reports. All of it is counted or timed.
struct JobSummary {
  /// With what `host` has counted.
  static JobSummary of(const Host& host, std::string device, Clock::time_point began);

  std::string device;
  std::string gpu_memory{};  ///< "managed" or "explicit"; empty on the CPU.
  double seconds = 0;
  size_t ram_budget = 0;
  size_t ram_peak = 0;
  size_t vram_budget = 0;
  size_t vram_peak = 0;
  uint64_t disk_read = 0;
  uint64_t disk_written = 0;
  uint64_t to_device = 0;
  uint64_t from_device = 0;
  double stall_seconds = 0;
};

/// What the user asked for, unless that is more than the process can have.
size_t ram_budget(const Machine& machine, std::optional<Size> asked);

/// Throws `InputError` if a result at `path` would be lost, or would replace one of `inputs`.
void require_free_output(const std::filesystem::path& path, const std::vector<std::string>& inputs, bool force);

/// Gives a workload a device and budgets, refuses it if it cannot fit, and runs it.
class Job {
 public:
  Job(const JobOptions& options, Console& console, const StopFlag& stop);

  const JobOptions& options() const { return options_; }
  Console& console() { return console_; }
  Host& host() { return host_; }
  const Machine& machine() const { return machine_; }

  void require_free(const std::filesystem::path& path, const std::vector<std::string>& inputs) const;

  void run(Workload& workload);

  /// "RAM 31.0 MiB", for progress. Any thread may call it while the workload runs.
  std::string describe_memory() const;

  JobSummary summary() const;

 private:
  void start_on_gpu(Workload& workload);
  void start_on_cpu(Workload& workload, const std::string& reason);
  Footprint rehearse(Workload& workload, size_t vram);
  void require_ram(const Workload& workload, const Footprint& footprint) const;
  void start_engine(Workload& workload, const Footprint& footprint, size_t vram);

  Clock::time_point began_ = Clock::now();
  JobOptions options_;
  Console& console_;
  Machine machine_ = examine_machine();
  Host host_;
  std::optional<Budget> vram_;
  std::unique_ptr<Device> device_;
  Placement placement_ = Placement::host;
  bool prepared_ = false;
  std::optional<Trace> trace_;
  std::optional<Engine> engine_;
  double stall_seconds_ = 0;
};

}  // namespace spillway
