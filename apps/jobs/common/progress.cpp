#include "apps/jobs/common/progress.h"

#include <fmt/format.h>

namespace spillway::jobs {

std::string Progress::describe() const {
  const auto spell = [this](double amount, int decimals) {
    return unit == std::string_view("bytes") ? format_size(static_cast<size_t>(amount))
                                             : fmt::format("{:.{}f} {}", amount, decimals, unit);
  };
  const std::string speed = spell(rate, rate < 100 ? 2 : 0) + "/s";
  if (total == 0) return fmt::format("{}  {}  {}", spell(static_cast<double>(done), 0), speed, detail);
  return fmt::format("{:3.0f}%  {}  {} left  {}", 100 * static_cast<double>(done) / static_cast<double>(total), speed,
                     format_duration(static_cast<double>(total - done) / rate), detail);
}

std::string Progress::draw() const {
  constexpr size_t kWidth = 12;
  if (total == 0) return describe();
  const double share = static_cast<double>(done) / static_cast<double>(total);
  return fmt::format("[{:<{}}] {}", std::string(static_cast<size_t>(share * kWidth), '='), kWidth, describe());
}

void Reporter::note(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (!quiet_) listener_.on_note(line);
}

void Reporter::begin_progress(int64_t done_before) {
  const std::lock_guard lock(mutex_);
  done_before_ = done_before;
  began_ = last_shown_ = Clock::now();
}

void Reporter::show_progress(int64_t done, int64_t total, const char* unit,
                             const std::function<std::string()>& detail) {
  const std::lock_guard lock(mutex_);
  if (quiet_ || seconds_since(last_shown_) < listener_.seconds_between_progress()) return;
  last_shown_ = Clock::now();
  listener_.on_progress(
      {done, total, unit, static_cast<double>(done - done_before_) / seconds_since(began_), detail()});
}

void Reporter::end_progress() {
  const std::lock_guard lock(mutex_);
  listener_.on_progress_end();
}

void Reporter::watch(memory::Host& host) {
  if (quiet_) return;
  host.on_phase = [this](const memory::PhaseProgress& phase) {
    const std::lock_guard lock(mutex_);
    if (seconds_since(last_shown_) < listener_.seconds_between_progress()) return;
    last_shown_ = Clock::now();
    const int64_t done = phase.total > 0 ? std::min(phase.done, phase.total) : phase.done;  // A total may be rough.
    listener_.on_progress({done, phase.total, phase.unit, phase.rate, phase.activity});
  };
}

}  // namespace spillway::jobs
