#pragma once

#include <filesystem>

#include "engine/core/stop.h"
#include "engine/memory/budget.h"
#include "engine/memory/traffic.h"

namespace spillway {

/// The share of the host that one job has, and the account of what it does with it.
struct Host {
  Host(size_t ram_limit, std::filesystem::path scratch_directory, int thread_count, const StopFlag& stop_flag)
      : ram(ram_limit, "--ram"), scratch(std::move(scratch_directory)), threads(thread_count), stop(stop_flag) {}

  Budget ram;
  Traffic traffic;
  std::filesystem::path scratch;
  int threads;
  const StopFlag& stop;
};

}  // namespace spillway
