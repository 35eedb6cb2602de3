#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "apps/jobs/common/job.h"
#include "apps/jobs/train/step_curve.h"

namespace spillway::jobs {

struct EpochResult {
  int64_t steps = 0;   ///< From the start of the run.
  double seconds = 0;  ///< Training alone.
  Metrics training;
  std::optional<Metrics> validation;
};

/// A validation between the ends of epochs.
struct Evaluation {
  int64_t step;
  std::optional<Metrics> metrics;
};

struct RunLength {
  int64_t epochs = 0;
  int64_t steps = 0;
  int64_t samples = 0;
  int64_t steps_per_epoch = 0;  ///< Of a whole one.
};

inline constexpr int64_t kStepsScoredSingly = 100;

/// Gathers the times and scores of a run as they arrive from the engine's threads, and shows them.
class History {
 public:
  /// One thread at a time calls these.
  struct Watcher {
    /// Is shown the epochs that have ended, whenever there is one more.
    std::function<void(std::span<const EpochResult>)> show_epochs;
    std::function<void(int64_t step, const std::string& tag, double value)> log;
  };

  /// How far the device has come.
  struct Progress {
    int64_t steps = 0;
    int64_t samples = 0;
    int64_t tokens = 0;
    size_t epochs = 0;
    double epoch_seconds = 0;
  };

  History(Job& job, RunLength length, bool has_accuracy, bool has_validation, Watcher watcher);

  // These follow the device: call them from `when_done`.

  void pause_clock();
  void resume_clock();
  /// The step's speed is logged with that of the steps before if it
  /// `is_reported`.
  void finish_step(int64_t rows, std::optional<int64_t> tokens, bool is_reported);
  void finish_epoch();
  Progress progress() const { return {steps_, samples_, tokens_, timed_, epoch_seconds_}; }

  /// The first `kStepsScoredSingly` scores are of one step each. Steps count from 1.
  void add_training_score(int64_t step, const nn::Score& score, double rate, bool ends_epoch);
  void add_validation(int64_t step, const Metrics& metrics);
  void add_evaluation(int64_t step, const Metrics& metrics);
  /// For a checkpoint. The scores up to `progress` have been added, and no later one is meanwhile. The device may go
  /// on.
  io::Json record(const Progress& progress);

  // These are for when nothing runs.
  const std::vector<EpochResult>& epochs() const { return epochs_; }
  const std::vector<Evaluation>& evaluations() const { return evaluations_; }
  const StepCurve& curve() const { return curve_; }
  int64_t samples() const { return samples_; }
  const std::vector<double>& first_losses() const { return first_losses_; }
  /// Takes time in which nothing was trained out of the present step.
  void leave_out(double seconds) { mark_ = seconds_after(mark_, seconds); }
  /// An epoch that had just ended is left to be validated again.
  void restore(const io::Json& description);
  double median_step_seconds();
  double samples_per_second() const { return per_second(samples_); }
  double tokens_per_second() const { return per_second(tokens_); }

 private:
  EpochResult& epoch(size_t index);
  double per_second(int64_t count) const;
  void log(int64_t step, const std::string& group, const Metrics& metrics) const;
  void announce_finished_epochs();
  void remember_step_time(double seconds);

  Job& job_;
  RunLength length_;
  bool has_accuracy_;
  bool has_validation_;
  Watcher watcher_;

  Clock::time_point mark_ = Clock::now();
  double step_seconds_ = 0;
  double epoch_seconds_ = 0;
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  int64_t tokens_ = 0;
  int64_t unlogged_work_ = 0;  // Tokens, or else samples.
  double unlogged_seconds_ = 0;
  std::vector<float> step_times_;  // Of every `step_stride_`th step.
  int64_t step_stride_ = 1;
  nn::Score epoch_score_;
  std::vector<double> first_losses_;
  std::atomic<double> recent_loss_{0};

  std::mutex mutex_;
  std::vector<EpochResult> epochs_;
  std::vector<Evaluation> evaluations_;
  StepCurve curve_;
  size_t best_ = 0;   // It and the latest are the epochs that keep their counts of classes.
  size_t timed_ = 0;  // Counts epochs, as do the next three.
  size_t scored_ = 0;
  size_t validated_ = 0;
  size_t announced_ = 0;
};

}  // namespace spillway::jobs
