#pragma once

#include "apps/job/option_table.h"
#include "datasets/tables/text_options.h"

namespace spillway {

struct DeviceChoice {
  enum class Kind : uint8_t { automatic, cpu, cuda };

  Kind kind = Kind::automatic;
  std::optional<int> index;
};

enum class GpuMemoryMode : uint8_t { automatic, managed, explicit_buffers };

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
  std::string trace;

  TextOptions text;

  /// How tables are read.
  void declare_reading(OptionTable& table);
  /// The options that say where and within what a job runs.
  void declare_resources(OptionTable& table);

  /// `--force`, `--json` and `--quiet`.
  void declare_reporting(OptionTable& table);
  /// All but those for tables. `out_help` says what `--out` is to this job, and is empty if it has none.
  void declare(OptionTable& table, const std::string& out_help);
};

/// Whether SPILLWAY_GPU_MEMORY rules managed memory out.
bool managed_memory_is_barred();

}  // namespace spillway
