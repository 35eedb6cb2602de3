#include "apps/jobs/train/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace spillway::jobs {
namespace {

io::Json metrics_json(const Metrics& metrics) {
  return metrics.accuracy ? io::Json{metrics.loss, *metrics.accuracy} : io::Json::array({metrics.loss});
}

Metrics metrics_from(const io::Json& json) {
  return {json.at(0), json.size() > 1 ? std::optional<double>(json[1].get<double>()) : std::nullopt};
}

}  // namespace

io::Json score_json(const nn::Score& score) { return {score.loss, score.correct, score.samples}; }

nn::Score score_from(const io::Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

Metrics Metrics::of(const nn::Score& score, bool has_accuracy) {
  return {score.loss / score.samples, has_accuracy ? std::optional(score.correct / score.samples) : std::nullopt};
}

std::string describe(const Metrics& metrics) {
  return fmt::format("loss {:.4g}", metrics.loss) +
         (metrics.accuracy ? fmt::format(", accuracy {:.2f}%", 100 * *metrics.accuracy) : "") +
         (metrics.rmse ? fmt::format(", RMSE {:.5g}", *metrics.rmse) : "") +
         (metrics.r2 ? fmt::format(", R² {:.3f}", *metrics.r2) : "") +
         (metrics.persistence_rmse
              ? fmt::format(", where repeating the last value gives {:.5g}", *metrics.persistence_rmse)
              : "");
}

History::History(Job& job, RunLength length, bool has_accuracy, bool has_validation, Watcher watcher)
    : job_(job),
      length_(length),
      has_accuracy_(has_accuracy),
      has_validation_(has_validation),
      watcher_(std::move(watcher)) {}

void History::pause_clock() { step_seconds_ += seconds_since(mark_); }

void History::resume_clock() { mark_ = Clock::now(); }

void History::finish_step(int64_t rows) {
  const Clock::time_point now = Clock::now();
  const double seconds = std::exchange(step_seconds_, 0) + seconds_between(std::exchange(mark_, now), now);
  remember_step_time(seconds);
  ++steps_;
  samples_ += rows;
  epoch_seconds_ += seconds;
  job_.reporter().show_progress(samples_, length_.samples, "samples", [this] {
    return fmt::format("loss {:.4g}  {}", recent_loss_.load(), job_.describe_memory());
  });
}

void History::finish_epoch() {
  const std::lock_guard lock(mutex_);
  EpochResult& result = epoch(timed_++);
  result.steps = steps_;
  result.seconds = std::exchange(epoch_seconds_, 0);
  announce_finished_epochs();
}

void History::remember_step_time(double seconds) {
  constexpr size_t kMostRemembered = 65536;
  if (steps_ % step_stride_ != 0) return;
  if (step_times_.size() == kMostRemembered) {
    for (size_t i = 0; i < kMostRemembered / 2; ++i) step_times_[i] = step_times_[2 * i];
    step_times_.resize(kMostRemembered / 2);
    step_stride_ *= 2;
  }
  step_times_.push_back(static_cast<float>(seconds));
}

double History::samples_per_second() const {
  double seconds = 0;
  for (const EpochResult& result : epochs_) seconds += result.seconds;
  return samples_ > 0 ? static_cast<double>(samples_) / seconds : 0;
}

double History::median_step_seconds() {
  if (step_times_.empty()) return 0;
  std::ranges::sort(step_times_);
  return (step_times_[(step_times_.size() - 1) / 2] + step_times_[step_times_.size() / 2]) / 2;
}

void History::add_training_score(const nn::Score& score, bool ends_epoch) {
  recent_loss_ = score.loss / score.samples;
  if (std::ssize(first_losses_) < kStepsScoredSingly) first_losses_.push_back(recent_loss_);
  epoch_score_ = epoch_score_ + score;
  if (!ends_epoch) return;
  const std::lock_guard lock(mutex_);
  epoch(scored_++).training = Metrics::of(std::exchange(epoch_score_, {}), has_accuracy_);
  announce_finished_epochs();
}

void History::add_validation_score(const nn::Score& score) {
  const std::lock_guard lock(mutex_);
  epoch(validated_++).validation = Metrics::of(score, has_accuracy_);
  announce_finished_epochs();
}

io::Json History::record() const {
  io::Json epochs = io::Json::array();
  for (const EpochResult& result : epochs_) {
    io::Json& entry = epochs.emplace_back(
        io::Json{{"steps", result.steps}, {"seconds", result.seconds}, {"training", metrics_json(result.training)}});
    if (result.validation && result.steps < steps_) entry["validation"] = metrics_json(*result.validation);
  }
  return {{"steps", steps_},
          {"samples", samples_},
          {"epochs", epochs},
          {"epoch_score", score_json(epoch_score_)},
          {"epoch_seconds", epoch_seconds_},
          {"first_losses", first_losses_}};
}

void History::restore(const io::Json& description) {
  steps_ = description.at("steps");
  samples_ = description.at("samples");
  epoch_score_ = score_from(description.at("epoch_score"));
  epoch_seconds_ = description.at("epoch_seconds");
  description.at("first_losses").get_to(first_losses_);
  for (const io::Json& entry : description.at("epochs")) {
    epochs_.push_back({entry.at("steps"), entry.at("seconds"), metrics_from(entry.at("training")), std::nullopt});
    if (entry.contains("validation")) epochs_[validated_++].validation = metrics_from(entry["validation"]);
  }
  timed_ = scored_ = epochs_.size();
  announced_ = has_validation_ ? validated_ : timed_;
}

EpochResult& History::epoch(size_t index) {
  if (index == epochs_.size()) epochs_.emplace_back();
  return epochs_[index];
}

void History::announce_finished_epochs() {
  constexpr int64_t kMostLines = 100;
  constexpr double kLongEpochSeconds = 1;
  while (announced_ < std::min({timed_, scored_, has_validation_ ? validated_ : timed_})) {
    const EpochResult& result = epochs_[announced_++];
    watcher_(std::span(epochs_).first(announced_));
    const auto number = static_cast<int64_t>(announced_);
    const bool is_milestone = number % ceil_div(length_.epochs, kMostLines) == 0 || number == length_.epochs;
    if (!is_milestone && result.seconds < kLongEpochSeconds) continue;
    job_.reporter().note(fmt::format("epoch {}/{}: {}{} ({})", number, length_.epochs, describe(result.training),
                                     result.validation ? "; validation " + describe(*result.validation) : "",
                                     format_duration(result.seconds)));
  }
}

}  // namespace spillway::jobs
