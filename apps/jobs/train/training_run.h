#pragma once

#include "apps/jobs/train/feeds.h"
#include "apps/jobs/train/history.h"
#include "apps/jobs/train/loss_watch.h"
#include "apps/jobs/train/model_design.h"
#include "apps/jobs/train/recomputation.h"
#include "apps/jobs/train/run_folder.h"
#include "apps/jobs/train/train_options.h"
#include "apps/jobs/train/training_state.h"

namespace spillway::jobs {

struct TrainingData {
  loader::Feed training;
  std::optional<loader::Feed> validation{};
  std::optional<loader::Feed> test{};
};

/// How long a run over `rows` samples is.
RunLength run_length(const TrainOptions& options, int64_t rows);

/// The tasks of a training run: steps, validation, the test, and saving.
class TrainingRun final : public Workload {
 public:
  /// `folder` is where the model is saved, or null.
  TrainingRun(Job& job, const TrainOptions& options, const Design& design, Feeds& feeds, TrainingData data,
              RunFolder* folder, Checkpoints& checkpoints);

  size_t adapt(device::Device& device, schedule::Allowance allowance) override;
  void rehearse(schedule::TaskQueue& queue) override;
  size_t least_ram_to_prepare() const override { return feeds_.least_ram_to_stage(); }
  void prepare(size_t spare_ram) override { feeds_.stage(spare_ram); }
  void submit(schedule::TaskQueue& queue) override;
  size_t bytes_to_stage(size_t spare_ram) const override { return feeds_.bytes_to_stage(spare_ram); }
  size_t output_bytes() const override;
  double bytes_written(size_t spilled) const override;
  std::string fewer_writes() const override;
  size_t least_tile_bytes() const override;
  std::string denser_work(double factor) const override;
  std::string smaller_host_tasks(size_t allowed_bytes) const override { return Feeds::smaller_window(allowed_bytes); }

  std::optional<int64_t> best_epoch() const { return best_epoch_; }
  /// That this rank has trained on.
  int64_t own_samples() const { return own_samples_; }
  History& history() { return history_; }
  const std::optional<Metrics>& test_metrics() const { return test_metrics_; }

 private:
  /// Of the weights that do not stay in their files, and of what training keeps beside them.
  size_t state_bytes() const;
  void resume(const io::Json& saved);
  bool resumes_mid_epoch() const;
  std::unique_ptr<TrainingState> make_state(schedule::TaskQueue& queue) const;
  Snapshot::Description describe_state(TrainingState& state);
  Snapshot snapshot(TrainingState& state);
  void pass_boundary(TrainingState& state);

  void announce(device::Device& device) const;
  void submit_epochs(TrainingState& state);
  /// Returns whether the epoch is wanted.
  bool consult_program(TrainingState& state, int64_t epoch);
  void save_early_end(TrainingState& state);
  void submit_epoch(TrainingState& state, loader::Loader& loader, int64_t epoch);
  /// `steps` count from the start of the run, and those of their epoch from `first`.
  void submit_steps(TrainingState& state, loader::Loader& loader, int64_t first, Range steps);
  void evaluate(TrainingState& state, int64_t step);
  void report_training(nn::Tally& tally, int64_t step, bool ends_epoch);
  /// Returns whether training goes on.
  bool validate(TrainingState& state, int64_t epoch);
  /// Returns how many tokens the batch has.
  std::optional<int64_t> submit_step(TrainingState& state, loader::Loader& loader, int64_t step, int64_t rows) const;
  void submit_scoring(TrainingState& state, const loader::Feed& feed, bool rehearsing);

  Job& job_;
  const TrainOptions& options_;
  const ModelCard& card_;
  Feeds& feeds_;
  TrainingData data_;
  RunFolder* folder_;
  const WeightSources& sources_;
  const std::vector<float>& class_weights_;
  nn::OptimizerSettings optimizer_;
  Checkpoints& checkpoints_;
  RunLength length_;
  nn::Schedule schedule_;
  History history_;
  nn::TileRule rule_{};  // A resumed run has that of its checkpoint instead.
  size_t room_for_logits_ = 0;
  size_t room_for_copies_ = 0;  // Of tiles that a checkpoint has yet to write.
  bool recomputes_ = false;     // Where activations would cross the link to a GPU.
  Recomputation recomputation_;
  int64_t steps_submitted_ = 0;
  int64_t own_samples_ = 0;
  int64_t epochs_restored_ = 0;
  std::optional<int64_t> best_epoch_;
  LossWatch losses_{job_.leads(), card_.loss == nn::Loss::mse, optimizer_.rate};
  std::optional<Metrics> test_metrics_;
};

}  // namespace spillway::jobs
