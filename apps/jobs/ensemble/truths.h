// What an ensemble forecast is scored against.
#pragma once

#include "apps/jobs/ensemble/members.h"

namespace spillway::jobs {

/// One output at one time, on the model's grid.
struct Truth {
  size_t output;
  double lead_seconds;
  /// Fills a box of whole lines. Several threads may call it.
  std::function<void(const Box&, std::span<double>)> read;
  std::function<bool(int64_t plane)> covers{};  ///< Everything, without it.
};

/// Those of `verify` up to `end` on the run's clock. For a forecast they are analyses of the height, and for any other
/// case the frames of a run on the same grid, for each of `outputs` that they hold. Throws `InputError` if there is
/// none.
std::vector<Truth> find_truths(Job& job, const SimulateOptions& options, const Members& members,
                               const std::vector<size_t>& outputs, double end);

}  // namespace spillway::jobs
