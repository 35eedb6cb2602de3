#pragma once

#include <atomic>
#include <optional>

#include "engine/core/error.h"
#include "engine/core/units.h"

namespace spillway {

/// Asks long work to end early. `request` may be called from any thread, or from a signal handler.
class StopFlag {
 public:
  StopFlag() = default;
  /// One that is also raised by `outer`, and at the deadline.
  StopFlag(const StopFlag& outer, std::optional<Clock::time_point> deadline) : outer_(&outer), deadline_(deadline) {}

  /// Before any other thread looks at it.
  void set_deadline(std::optional<Clock::time_point> deadline) { deadline_ = deadline; }

  void request() noexcept { requested_.store(true, std::memory_order_relaxed); }
  bool requested() const noexcept {
    return requested_.load(std::memory_order_relaxed) || (outer_ && outer_->requested()) || is_late();
  }
  void throw_if_requested() const {
    if (requested()) throw is_late() ? Stopped("at ``max-time``") : Stopped();
  }

 private:
  bool is_late() const noexcept { return deadline_ && Clock::now() >= *deadline_; }

  std::atomic<bool> requested_{false};
  const StopFlag* outer_ = nullptr;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace spillway
