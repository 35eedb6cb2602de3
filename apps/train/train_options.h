#pragma once

#include "apps/job/job_options.h"
#include "apps/train/normalization.h"
#include "engine/nn/losses.h"
#include "engine/nn/optimizer.h"

namespace spillway {

enum class Shuffle : uint8_t { blocks, none };

struct TrainOptions {
  JobOptions job;

  std::string x;
  std::string y;
  std::string val_x;
  std::string val_y;
  std::optional<double> val_split;
  std::string test_x;
  std::string test_y;
  NormalizeMode normalize = NormalizeMode::automatic;
  Shuffle shuffle = Shuffle::blocks;
  std::optional<Size> shuffle_window;

  std::string model;
  std::string init;
  std::optional<Loss> loss;

  OptimizerKind optimizer = OptimizerKind::adam;
  std::optional<double> lr;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::optional<double> alpha;
  std::optional<double> eps;
  int64_t epochs = 10;
  std::optional<int64_t> steps;
  int64_t batch_size = 128;

  void declare(OptionTable& table);

  /// Throws `InputError` for options that contradict each other, or that would be ignored.
  void require_consistent() const;

  OptimizerSettings optimizer_settings() const;
  std::vector<std::string> inputs() const { return {x, y, val_x, val_y, test_x, test_y}; }
};

}  // namespace spillway
