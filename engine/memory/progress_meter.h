#pragma once

#include <mutex>

#include "engine/core/units.h"
#include "engine/memory/host.h"

namespace spillway::memory {

/// Tells a job's listener how far one phase has come, such as a checksum or a pass over an input. A phase that is over
/// within half a second is never mentioned. Any thread may advance it.
class ProgressMeter {
 public:
  /// `activity` is such as "checking the images". A `total` of 0 means that it is not known.
  ProgressMeter(const Host& host, const char* activity, int64_t total, const char* unit)
      : host_(host), phase_{activity, unit, total} {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;

  /// The clock starts with the first call, since a phase may be planned long before it runs.
  void advance(int64_t amount) {
    constexpr double kQuietSeconds = 0.5;
    const std::lock_guard lock(mutex_);
    phase_.done += amount;
    if (!began_) {
      began_ = Clock::now();
      untimed_ = amount;
    }
    const double seconds = seconds_since(*began_);
    if (seconds < kQuietSeconds || phase_.done == untimed_ || !host_.on_phase) return;
    phase_.rate = static_cast<double>(phase_.done - untimed_) / seconds;
    host_.on_phase(phase_);
  }

 private:
  const Host& host_;
  std::mutex mutex_;
  PhaseProgress phase_;
  std::optional<Clock::time_point> began_;
  int64_t untimed_ = 0;
};

}  // namespace spillway::memory
