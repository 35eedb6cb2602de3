#pragma once

#include <mutex>

#include "engine/core/units.h"
#include "engine/memory/output.h"
#include "engine/schedule/step.h"

namespace spillway {

/// A timeline of steps in the Trace Event format, which Perfetto opens. It is written as it grows.
class Trace {
 public:
  Trace(const std::filesystem::path& path, Traffic& traffic);

  /// Notes a step that began at `start` and has just ended. Any thread may call it.
  void record(Lane lane, const char* name, Clock::time_point start, size_t bytes = 0);

  void commit();

 private:
  size_t free_row(Lane lane, Clock::time_point start, Clock::time_point end);

  std::mutex mutex_;
  OutputFile file_;
  Clock::time_point origin_ = Clock::now();
  std::array<std::vector<Clock::time_point>, kLaneCount> rows_busy_until_;
};

}  // namespace spillway
