#pragma once

#include "apps/jobs/common/option_table.h"
#include "datasets/io/read_options.h"
#include "engine/ranks/team.h"

namespace spillway::jobs {

struct DeviceChoice {
  enum class Kind : uint8_t { automatic, cpu, cuda };

  Kind kind = Kind::automatic;
  std::optional<int> index;
};

enum class GpuMemoryMode : uint8_t { automatic, managed, explicit_buffers };

/// One of the two is set, or neither for no checkpoints at all.
struct CheckpointInterval {
  int64_t steps = 0;
  double seconds = 0;

  bool is_never() const { return steps == 0 && seconds == 0; }
};

/// Hardware that a dry run takes on trust. Rates are for each second.
struct Assumptions {
  std::optional<size_t> gpu_bytes;
  std::optional<double> gpu_teraflops;
  std::optional<size_t> gpu_memory_rate;
  std::optional<size_t> link_rate;
  std::optional<size_t> disk_rate;
  std::optional<int64_t> ranks;
  std::optional<size_t> network_rate;  ///< With it, each rank has a machine of its own.

  bool are_of_a_gpu() const { return gpu_bytes || gpu_teraflops || gpu_memory_rate; }
  bool any() const { return are_of_a_gpu() || link_rate || disk_rate || network_rate; }
};

enum class RunMode : uint8_t {
  real,
  estimate,
  sizing,  ///< A dry run that only finds whether `ram` is enough.
};

enum class Resumable : uint8_t { no, yes };

/// The options of every job.
struct JobOptions {
  DeviceChoice device;
  std::optional<Size> ram;
  std::optional<Size> vram;
  GpuMemoryMode gpu_memory = GpuMemoryMode::automatic;
  std::string scratch;
  std::optional<size_t> tile;
  std::optional<int64_t> threads;
  int64_t seed = 0;
  std::string out;
  bool force = false;
  bool json = false;
  bool quiet = false;
  bool resume = false;
  RunMode mode = RunMode::real;
  std::string trace;
  /// It then leaves OpenMP alone. LLVM's counts each thread that calls it, and slows the host program's once there
  /// are more than cores.
  bool only_reads = false;

  std::optional<CheckpointInterval> checkpoint_every;
  std::optional<double> max_time;
  Assumptions assumed;

  io::ReadOptions text;
  /// What `OptionTable::given_course` gave, for a checkpoint.
  std::map<std::string, std::string> course;
  std::shared_ptr<ranks::Team> team = std::make_shared<ranks::Team>();

  bool is_dry() const { return mode != RunMode::real; }

  /// How tables are read.
  void declare_reading(OptionTable& table);
  /// The options that say where and within what a job runs.
  void declare_resources(OptionTable& table);
  void declare_seed(OptionTable& table);

  /// `force`, `json` and `quiet`.
  void declare_reporting(OptionTable& table);
  /// All but those for tables. `out_help` says what `out` is to this job, and is empty if it has none.
  void declare(OptionTable& table, const std::string& out_help, Resumable resumable = Resumable::no);
  /// Follows that, for a job that several ranks can share.
  void declare_ranks(OptionTable& table);

 private:
  void declare_stopping(OptionTable& table, Resumable resumable);
  void declare_planning(OptionTable& table);
};

/// Whether SPILLWAY_GPU_MEMORY rules managed memory out.
bool managed_memory_is_barred();

}  // namespace spillway::jobs
