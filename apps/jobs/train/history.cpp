#include "apps/jobs/train/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace spillway::jobs {
History::History(Job& job, RunLength length, bool has_accuracy, bool has_validation, Watcher watcher)
    : job_(job),
      length_(length),
      has_accuracy_(has_accuracy),
      has_validation_(has_validation),
      watcher_(std::move(watcher)) {}

void History::pause_clock() { step_seconds_ += seconds_since(mark_); }

void History::resume_clock() { mark_ = Clock::now(); }

void History::finish_step(int64_t rows, std::optional<int64_t> tokens, bool is_reported) {
  const Clock::time_point now = Clock::now();
  const double seconds = std::exchange(step_seconds_, 0) + seconds_between(std::exchange(mark_, now), now);
  remember_step_time(seconds);
  ++steps_;
  samples_ += rows;
  epoch_seconds_ += seconds;
  tokens_ += tokens.value_or(0);
  unlogged_work_ += tokens.value_or(rows);
  unlogged_seconds_ += seconds;
  job_.reporter().show_progress(samples_, length_.samples, "samples", [this, tokens, seconds] {
    return fmt::format("step {}  loss {:.4g}  {}{}", steps_, recent_loss_.load(),
                       tokens ? fmt::format("{:.0f} tokens/s  ", static_cast<double>(*tokens) / seconds) : "",
                       job_.describe_memory());
  });
  if (!is_reported || unlogged_seconds_ <= 0) return;
  const std::lock_guard lock(mutex_);
  watcher_.log(steps_, tokens ? "train/tokens_per_second" : "train/samples_per_second",
               static_cast<double>(std::exchange(unlogged_work_, 0)) / std::exchange(unlogged_seconds_, 0));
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

double History::per_second(int64_t count) const {
  double seconds = 0;
  for (const EpochResult& result : epochs_) seconds += result.seconds;
  return count > 0 ? static_cast<double>(count) / seconds : 0;
}

double History::median_step_seconds() {
  if (step_times_.empty()) return 0;
  std::ranges::sort(step_times_);
  return (step_times_[(step_times_.size() - 1) / 2] + step_times_[step_times_.size() / 2]) / 2;
}

void History::log(int64_t step, const std::string& group, const Metrics& metrics) const {
  for (const auto& [name, value] : named_values(metrics)) watcher_.log(step, group + name, value);
}

void History::add_training_score(int64_t step, const nn::Score& score, double rate, bool ends_epoch) {
  const Metrics metrics = Metrics::of(score, has_accuracy_);
  if (std::ssize(first_losses_) < kStepsScoredSingly) first_losses_.push_back(metrics.loss);
  epoch_score_ = epoch_score_ + score;
  const std::lock_guard lock(mutex_);
  watcher_.log(step, "train/learning_rate", rate);
  if (score.samples > 0) {  // A batch may have no label.
    recent_loss_ = metrics.loss;
    curve_.add(step, score);
    log(step, "train/", metrics);
  }
  if (!ends_epoch) return;
  epoch(scored_++).training = Metrics::of(std::exchange(epoch_score_, {}), has_accuracy_);
  announce_finished_epochs();
}

void History::add_validation(int64_t step, const Metrics& metrics) {
  const std::lock_guard lock(mutex_);
  log(step, "eval/", metrics);
  const size_t latest = validated_++;
  epoch(latest).validation = metrics;
  const size_t former_best = best_;
  if (metrics.loss < epochs_[best_].validation.value().loss) best_ = latest;
  for (const size_t index : {former_best, std::max<size_t>(latest, 1) - 1}) {
    if (index != best_ && index != latest) epochs_[index].validation.value().counts.reset();
  }
  announce_finished_epochs();
}

void History::add_evaluation(int64_t step, const Metrics& metrics) {
  const std::lock_guard lock(mutex_);
  log(step, "eval/", metrics);
  evaluations_.push_back({step, metrics});
  evaluations_.back().metrics.value().counts.reset();
  job_.reporter().note(fmt::format("step {}/{}: validation {}", step, length_.steps, describe(metrics)));
}

io::Json History::record(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  io::Json epochs = io::Json::array();
  for (const EpochResult& result : std::span(epochs_).first(progress.epochs)) {
    io::Json& entry = epochs.emplace_back(
        io::Json{{"steps", result.steps}, {"seconds", result.seconds}, {"training", metrics_json(result.training)}});
    if (result.validation && result.steps < progress.steps) entry["validation"] = metrics_json(*result.validation);
  }
  io::Json evaluations = io::Json::array();
  for (const Evaluation& evaluation : evaluations_) {
    if (evaluation.step < progress.steps)
      evaluations.push_back({evaluation.step, metrics_json(evaluation.metrics.value())});
  }
  return {{"steps", progress.steps},
          {"tokens", progress.tokens},
          {"evaluations", evaluations},
          {"curve", curve_.record()},
          {"samples", progress.samples},
          {"epochs", epochs},
          {"epoch_score", score_json(epoch_score_)},
          {"epoch_seconds", progress.epoch_seconds},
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
    if (!entry.contains("validation")) continue;
    const Metrics& validation = epochs_[validated_].validation.emplace(metrics_from(entry["validation"]));
    if (validation.loss < epochs_[best_].validation.value().loss) best_ = validated_;
    ++validated_;
  }
  // Older checkpoints have none of the following.
  tokens_ = description.value("tokens", int64_t{0});
  for (const io::Json& entry : description.value("evaluations", io::Json::array()))
    evaluations_.push_back({entry.at(0), metrics_from(entry.at(1))});
  if (description.contains("curve")) {
    curve_.restore(description["curve"]);
  } else {
    for (const EpochResult& result : epochs_)
      curve_.add(result.steps, {result.training.loss, result.training.accuracy.value_or(0), 1});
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
    watcher_.show_epochs(std::span(epochs_).first(announced_));
    const auto number = static_cast<int64_t>(announced_);
    const bool is_milestone = number % ceil_div(length_.epochs, kMostLines) == 0 || number == length_.epochs;
    if (!is_milestone && result.seconds < kLongEpochSeconds) continue;
    job_.reporter().note(fmt::format("epoch {}/{}: {}{} ({})", number, length_.epochs, describe(result.training),
                                     result.validation ? "; validation " + describe(*result.validation) : "",
                                     format_duration(result.seconds)));
  }
}

}  // namespace spillway::jobs
