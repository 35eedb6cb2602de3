#pragma once

#include <span>

#include "engine/schedule/task_queue.h"

namespace spillway::jobs {

/// Submits tasks that copy what the rank `finder` has found, which is each of its `values` that is not zero, to the
/// same place on the leader. They take turns of `order`, as must all other tasks that use the values. All ranks call
/// it.
void send_findings_to_leader(schedule::TaskQueue& queue, schedule::Turnstile& order, int finder,
                             std::span<double> values);

}  // namespace spillway::jobs
