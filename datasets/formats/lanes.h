#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/memory/host_buffer.h"

namespace spillway {

/// While it lives, no more than `threads` lanes run at once in this process.
class LaneLimit {
 public:
  explicit LaneLimit(int threads);

 private:
  std::shared_ptr<void> control_;
};

/// Calls `body(item, lane_workspace)` for items 0 to count - 1 on oneTBB's threads. As many run at once as
/// `workspace` has parts of `lane_bytes`.
void for_each_in_lanes(int64_t count, Bytes workspace, size_t lane_bytes,
                       const std::function<void(int64_t, Bytes)>& body);

}  // namespace spillway
