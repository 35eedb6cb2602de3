#pragma once

#include <utility>

#include "engine/memory/progress_meter.h"

namespace spillway::memory {

/// Watches over a pass that set-up makes through an input. A dry run cuts a long one short, and reckons the rest.
class SetUpPass {
 public:
  SetUpPass(Host& host, int64_t total, const char* activity = "reading the input", const char* unit = "values")
      : host_(host), total_(total), meter_(host, activity, total, unit) {}

  /// Call it before each part. Throws `Stopped` on request.
  bool goes_on_after(int64_t done) {
    constexpr double kLongSeconds = 1;
    host_.stop.throw_if_requested();
    if (is_cut_) return false;
    meter_.advance(done - std::exchange(done_, done));
    if (!host_.omitted || done == 0 || seconds_since(began_) < kLongSeconds) return true;
    const double rest = static_cast<double>(total_ - done) / static_cast<double>(done);
    host_.omitted->seconds += rest * seconds_since(began_);
    host_.omitted->disk_read += rest * static_cast<double>(host_.traffic.disk_read - read_);
    host_.omitted->disk_written += rest * static_cast<double>(host_.traffic.disk_written - written_);
    is_cut_ = true;
    return false;
  }

 private:
  Host& host_;
  int64_t total_;
  ProgressMeter meter_;
  int64_t done_ = 0;
  bool is_cut_ = false;
  Clock::time_point began_ = Clock::now();
  uint64_t read_ = host_.traffic.disk_read;
  uint64_t written_ = host_.traffic.disk_written;
};

}  // namespace spillway::memory
