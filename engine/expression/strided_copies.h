#pragma once

#include "engine/expression/piece_kernels.h"
#include "engine/schedule/task_queue.h"

namespace spillway {

/// A walk, and the elements of two tiles at which it starts.
struct StridedCopy {
  Walk walk;
  int64_t from;
  int64_t to;

  StridedCopy reversed() const;
};

/// One task for them all. `type` is float or double.
void submit_copies(TaskQueue& queue, const std::vector<StridedCopy>& copies, ElementType type, Access from, Access to);

}  // namespace spillway
