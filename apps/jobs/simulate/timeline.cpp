#include "apps/jobs/simulate/timeline.h"

#include <cmath>
#include <numeric>

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// A quotient this near a whole number of steps is one.
constexpr double kStepTolerance = 1e-6;

/// The longest step up to `usual` that divides as many of `spans` as it can without becoming much shorter.
double fitting_dt(double usual, const std::vector<double>& spans) {
  const auto dividing = [&](double span) { return span / std::ceil(span / usual - kStepTolerance); };
  double dt = usual;
  int64_t common = 0;  // In microseconds.
  for (const double span : spans) {
    const int64_t with_span = std::gcd(common, std::llround(std::min(span, 1e12) * 1e6));
    const double candidate = dividing(common == 0 ? span : static_cast<double>(with_span) / 1e6);
    if (common > 0 && !(candidate > 0.7 * dt)) continue;
    common = with_span;
    dt = candidate;
  }
  return dt;
}

/// Three digits, rounded down, so that the advice itself is accepted.
double rounded_down(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 2);
  return std::floor(value / unit) * unit;
}

}  // namespace

Timeline::Timeline(const SimulateOptions& options, const models::ModelFacts& facts, const std::vector<double>& marks,
                   std::optional<Pace> earlier)
    : start_(facts.start_time), lag_(earlier ? earlier->lag : 0) {
  if (options.dt && *options.dt > facts.longest_dt * (1 + 1e-9)) {
    refuse(
        "``dt={:g}`` is too long to be stable on this grid, where the limit is {:g} s; shorten it, or "
        "leave it out",
        *options.dt, rounded_down(facts.longest_dt));
  }
  if (options.until && *options.until <= start_) {
    refuse("``until={:g}`` is not after the start, which is at {:g} s; give the time at which to end", *options.until,
           start_);
  }
  const bool by_steps_alone = options.steps && !options.until;
  const double span =
      options.until.value_or(facts.duration > start_ ? facts.duration : start_ + facts.duration) - start_;
  std::vector<double> spans = marks;
  for (const std::optional<double> every : {options.statistics_every, options.slices_every, options.every}) {
    if (every && (by_steps_alone || *every < span)) spans.insert(spans.begin(), *every);
  }
  if (!by_steps_alone) spans.push_back(span);
  last_dt_ = dt_ = earlier ? earlier->dt : options.dt.value_or(fitting_dt(facts.usual_dt, spans));

  const double to_end = std::max(1.0, std::ceil((span + lag_) / dt_ - kStepTolerance));
  if (options.steps && (by_steps_alone || static_cast<double>(*options.steps) < to_end)) {
    steps_ = *options.steps;
    return;
  }
  if (!(to_end <= 1e12)) refuse("that is {:.3g} steps of {:.3g} s; shorten ``until``", to_end, dt_);
  steps_ = static_cast<int64_t>(to_end);
  if (const double rest = span + lag_ - (to_end - 1) * dt_; rest < dt_ * (1 - kStepTolerance)) last_dt_ = rest;
}

double Timeline::time_after(int64_t step) const {
  const double time = start_ + static_cast<double>(step) * dt_ - pace_after(step).lag;
  const double tidy = std::round(time * 1e6) / 1e6;  // So that 60 s decodes as 60 s, not a nanosecond less.
  return std::abs(tidy - time) < dt_ * kStepTolerance ? tidy : time;
}

int64_t Timeline::step_nearest(double elapsed) const {
  return std::llround(std::min((elapsed + lag_) / dt_, static_cast<double>(steps_)));
}

int64_t Timeline::next_frame_after(int64_t step, std::optional<double> every) const {
  if (!every) return steps_;
  const double frames_so_far = std::floor(((static_cast<double>(step) + 0.5) * dt_ - lag_) / *every);
  // A frame that lies halfway between two steps may have been rounded to the later one.
  if (const int64_t last = step_nearest(frames_so_far * *every); last > step) return last;
  return std::max(step + 1, step_nearest((frames_so_far + 1) * *every));
}

int64_t Timeline::frames_after(int64_t step, std::optional<double> every) const {
  if (!every || step == steps_) return step < steps_ ? 1 : 0;
  const double on_the_way = static_cast<double>(steps_ - next_frame_after(step, every)) * std::min(1.0, dt_ / *every);
  return static_cast<int64_t>(std::ceil(on_the_way - kStepTolerance)) + 1;
}

}  // namespace spillway::jobs
