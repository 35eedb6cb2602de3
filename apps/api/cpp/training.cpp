#include "spillway/training.hpp"

#include <condition_variable>

#include "apps/api/cpp/custom_architecture.h"
#include "apps/api/cpp/given_options.h"
#include "apps/api/cpp/work.h"
#include "engine/core/refusal.h"

namespace spillway {

/// The job runs on a thread of its own, and waits before each epoch to be told how to go on.
class Trainer::Run {
 public:
  Run(const CustomModel& model, const Options& options) {
    options_.custom_model = custom_architecture(model);
    options_.before_epoch = [this](const std::vector<jobs::EpochResult>& epochs) { return await_order(epochs); };
    job_ = start_apart([this, options] {
      const std::shared_ptr<void> at_end(nullptr, [this](void*) { enter(Phase::ended); });
      return train_with(options);
    });
    await_job();
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (phase_ == Phase::waiting) enter(Phase::abandoned);
    job_.wait();
  }

  std::optional<Epoch> train_epoch(double rate) {
    if (!(rate > 0) || !std::isfinite(rate)) refuse("the learning rate must be a number above 0; give one");
    if (!proceed(rate)) return std::nullopt;
    const jobs::EpochResult& last = epochs_.back();
    return Epoch{std::ssize(epochs_), last.training.loss, last.training.accuracy,
                 last.validation ? std::optional(last.validation->loss) : std::nullopt,
                 last.validation ? last.validation->accuracy : std::nullopt};
  }

  Summary finish() {
    proceed(std::nullopt);
    return job_.get();
  }

 private:
  enum class Phase : uint8_t { running, waiting, abandoned, ended };

  Summary train_with(const Options& given) {
    StandardErrorListener listener;
    jobs::OptionTable table;
    options_.declare(table);
    Options with_model{{"model", models::kCustomModel}};
    for (const auto& [name, value] : given.entries()) with_model.set(name, value);
    apply_options("Trainer", with_model, table, listener, never_);
    options_.job.course = table.given_course();
    require_real_run(options_.job);
    if (options_.model != models::kCustomModel || options_.lr)
      refuse("a Trainer has its own model, and a rate for each epoch; leave out 'model' and 'lr'");
    const jobs::TrainResult result = std::get<jobs::TrainResult>(jobs::train(options_, listener, never_));
    epochs_ = result.epochs;
    return make_summary(jobs::summary_json("train", result, options_.job));
  }

  void enter(Phase phase) {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    changed_.notify_all();
  }

  Phase await_leaving(Phase phase) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ != phase; });
    return phase_;
  }

  std::optional<double> await_order(const std::vector<jobs::EpochResult>& epochs) {
    epochs_ = epochs;
    enter(Phase::waiting);
    if (await_leaving(Phase::waiting) == Phase::abandoned) throw Stopped();
    return rate_;
  }

  /// Throws the job's failure, if it has failed.
  void await_job() {
    if (await_leaving(Phase::running) == Phase::ended) job_.get();
  }

  /// Returns whether the job was still waiting to be told.
  bool proceed(std::optional<double> rate) {
    const bool is_waiting = phase_ == Phase::waiting;
    rate_ = rate;
    if (is_waiting) enter(Phase::running);
    await_job();
    return is_waiting;
  }

  jobs::TrainOptions options_;
  StopFlag never_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::running;
  std::optional<double> rate_;
  std::vector<jobs::EpochResult> epochs_;
  std::shared_future<Summary> job_;
};

Trainer::Trainer(const CustomModel& model, const Options& options) : run_(std::make_unique<Run>(model, options)) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

std::optional<Epoch> Trainer::train_epoch(double learning_rate) { return run_->train_epoch(learning_rate); }
Summary Trainer::finish() { return run_->finish(); }

Summary predict(const CustomModel& model, const std::string& folder, const Options& options) {
  return perform([&](jobs::Listener& listener, const StopFlag& stop) {
    jobs::PredictOptions parsed;
    parsed.custom_model = custom_architecture(model);
    jobs::OptionTable table;
    parsed.declare(table);
    apply_options("predict", Options(options).set("model", folder), table, listener, stop);
    require_real_run(parsed.job);
    return make_summary(
        jobs::summary_json("predict", std::get<jobs::PredictResult>(predict(parsed, listener, stop)), parsed.job));
  });
}

}  // namespace spillway
