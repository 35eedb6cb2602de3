#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "engine/core/stop.h"
#include "engine/memory/budget.h"
#include "engine/system/traffic.h"

namespace spillway::memory {

/// Work that a dry run has left out of its set-up.
struct OmittedWork {
  double seconds = 0;
  double disk_read = 0;
  double disk_written = 0;
};

/// How far a phase has come that is not the job's main work.
struct PhaseProgress {
  const char* activity;
  const char* unit;
  int64_t total;  ///< 0 where it is not known.
  int64_t done = 0;
  double rate = 0;  ///< Units in a second.
};

/// The share of the host that one job has, and the account of what it does with it.
struct Host {
  Host(size_t ram_limit, std::filesystem::path scratch_directory, int thread_count, const StopFlag& stop_flag)
      : ram(ram_limit, "ram"), scratch(std::move(scratch_directory)), threads(thread_count), stop(stop_flag) {}

  Budget ram;
  sys::Traffic traffic;
  std::filesystem::path scratch;
  int threads;
  const StopFlag& stop;
  std::optional<OmittedWork> omitted;                  ///< In a dry run alone.
  std::function<void(const PhaseProgress&)> on_phase;  ///< A `ProgressMeter` calls it, from any thread.
};

}  // namespace spillway::memory
