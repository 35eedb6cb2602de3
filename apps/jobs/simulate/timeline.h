#pragma once

#include "apps/jobs/simulate/simulate_options.h"
#include "apps/models/weather/model.h"

namespace spillway::jobs {

/// What a resumed run keeps of the timeline that it had.
struct Pace {
  double dt;
  double lag;  ///< What short last steps of earlier runs left out.
};

/// The steps of a run, and which of them end in a frame. Times are computed from the step, never summed.
class Timeline {
 public:
  /// Unless the user sets it, the step is shortened so that frames, the end and `marks` (seconds from the start)
  /// fall on steps. Throws `InputError` for a step that is too long.
  Timeline(const SimulateOptions& options, const models::ModelFacts& facts, const std::vector<double>& marks = {},
           std::optional<Pace> earlier = std::nullopt);

  int64_t steps() const { return steps_; }
  double dt() const { return dt_; }
  double end() const { return time_after(steps_); }

  /// The last step may be shorter than `dt`.
  double length_of(int64_t step) const { return step == steps_ ? last_dt_ : dt_; }
  double time_after(int64_t step) const;
  Pace pace_after(int64_t step) const { return {dt_, lag_ + (dt_ - length_of(step))}; }
  int64_t step_nearest(double elapsed) const;

  /// The first step after `step` that ends in a frame, where those are `every` so many seconds. The last always does.
  int64_t next_frame_after(int64_t step, std::optional<double> every) const;
  /// How many frames come after `step`, to within one.
  int64_t frames_after(int64_t step, std::optional<double> every) const;

 private:
  double start_;
  double dt_;
  double last_dt_;
  double lag_;
  int64_t steps_ = 0;
};

}  // namespace spillway::jobs
