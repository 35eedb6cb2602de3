#pragma once

#include "apps/jobs/common/job_options.h"
#include "apps/jobs/train/class_weights.h"
#include "apps/jobs/train/dataset.h"
#include "apps/jobs/train/history.h"
#include "apps/jobs/train/lora_options.h"
#include "engine/nn/conv/image_kernels.h"
#include "engine/nn/loss/losses.h"
#include "engine/nn/optim/optimizer.h"

namespace spillway::jobs {

enum class Shuffle : uint8_t { blocks, none };

void declare_shuffling(OptionTable& table, Shuffle& shuffle, std::optional<Size>& window);

inline std::vector<std::string> optimizer_names() { return {"sgd", "adam", "adamw", "rmsprop"}; }
inline std::vector<std::string> precision_names() { return {"f32", "tf32", "bf16"}; }
inline std::vector<std::string> decay_names() { return {"constant", "cosine", "linear"}; }

struct TrainOptions {
  JobOptions job;

  DataName training;
  DataName validation{"val-"};
  std::optional<double> val_split;
  DataName test{"test-"};
  SampleSizes sizes;
  std::optional<int64_t> lookback;
  std::optional<LetterCase> letter_case;
  nn::Augmentation augmentation;
  NormalizeMode normalize = NormalizeMode::automatic;
  Shuffle shuffle = Shuffle::blocks;
  std::optional<Size> shuffle_window;

  std::string model;
  std::string init;
  std::vector<std::string> freeze;
  LoraOptions lora;
  std::optional<int64_t> classes;
  std::optional<ClassWeights> class_weights;
  std::optional<double> dropout;
  std::optional<nn::Loss> loss;
  device::Precision precision = device::Precision::f32;

  nn::OptimizerKind optimizer = nn::OptimizerKind::adam;
  std::optional<double> lr;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::optional<double> alpha;
  std::optional<double> eps;
  std::optional<double> clip_norm;
  nn::Decay schedule = nn::Decay::constant;
  double warmup = 0;  ///< Steps, or below 1 a share of them.
  std::optional<int64_t> patience;
  std::optional<int64_t> eval_every;
  int64_t epochs = 10;
  std::optional<int64_t> steps;
  int64_t batch_size = 128;

  // Only a program can give these.
  std::shared_ptr<const models::Architecture> custom_model;
  /// Is shown the epochs so far, and returns the next one's learning rate, or nothing to end training.
  std::function<std::optional<double>(const std::vector<EpochResult>&)> before_epoch;

  void declare(OptionTable& table);

  /// Throws `InputError` for options that contradict each other, or that would be ignored.
  void require_consistent(const models::Architecture& architecture) const;

  nn::OptimizerSettings optimizer_settings() const;
  std::vector<std::string> inputs() const {
    std::vector<std::string> files;
    for (const DataName* data : {&training, &validation, &test}) data->list_files(files);
    return files;
  }

 private:
  void declare_data(OptionTable& table);
  void declare_model(OptionTable& table);
  void declare_training(OptionTable& table);
};

}  // namespace spillway::jobs
