#pragma once

#include <atomic>

#include "engine/core/error.h"

namespace spillway {

/// Asks long work to end early. `request` may be called from any thread, or from a signal handler.
class StopFlag {
 public:
  void request() noexcept { requested_.store(true, std::memory_order_relaxed); }
  bool requested() const noexcept { return requested_.load(std::memory_order_relaxed); }
  void throw_if_requested() const {
    if (requested()) throw Stopped();
  }

 private:
  std::atomic<bool> requested_{false};
};

}  // namespace spillway
