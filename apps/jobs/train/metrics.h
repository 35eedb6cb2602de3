#pragma once

#include <memory>
#include <optional>

#include "datasets/io/json.h"
#include "engine/nn/loss/tally.h"

namespace spillway::jobs {

/// Each is zero where it would divide by zero.
struct ClassScore {
  static ClassScore of(const nn::ClassCounts& counts, size_t number);

  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

/// Means over samples.
struct Metrics {
  static Metrics of(const nn::Score& score, bool has_accuracy);
  void set_classes(std::shared_ptr<const nn::ClassCounts> found);

  double loss = 0;
  std::optional<double> accuracy;
  std::optional<double> rmse{};
  std::optional<double> r2{};
  std::optional<double> persistence_rmse{};  ///< Of repeating a series' last value.
  std::optional<ClassScore> macro{};         ///< The mean over the classes that occur or are predicted.
  std::shared_ptr<const nn::ClassCounts> counts{};
};

/// The measures that it has, by their names in a summary.
std::vector<std::pair<std::string, double>> named_values(const Metrics& metrics);

/// "loss 0.1234, accuracy 97.10%"
std::string describe(const Metrics& metrics);

// As a checkpoint holds them.
io::Json score_json(const nn::Score& score);
nn::Score score_from(const io::Json& json);
io::Json metrics_json(const Metrics& metrics);
Metrics metrics_from(const io::Json& json);

}  // namespace spillway::jobs
