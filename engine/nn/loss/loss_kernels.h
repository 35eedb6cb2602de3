// A row of outputs may span several tiles, so these kernels carry a `RowScore` from one to the next.
#pragma once

#include <cmath>

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

/// Sums over samples.
struct Score {
  double loss = 0;
  double correct = 0;
  double samples = 0;

  Score operator+(const Score& other) const {
    return {loss + other.loss, correct + other.correct, samples + other.samples};
  }
};

struct TopOutput {
  float value;
  int32_t column;
};

struct SoftmaxSums {
  float exponentials;  ///< Of the outputs less the top one, as is the next.
  float target_weighted;
  float targets;
  float target_at_top;
  float largest_target;
};

struct RowScore {
  TopOutput top;
  SoftmaxSums sums;
  float loss;
  float correct;
};

/// Where a tile lies in its rows. With `kClasses` a row has one class number, in place of a target for each output.
struct LossSettings {
  int32_t first_column;
  bool accumulate;  ///< The gradient has other shares already.
  float weight;     ///< Of one term in the mean.

  template <bool kClasses>
  SPILLWAY_HD float target(device::View<const float> targets, int64_t row, int64_t column) const {
    if constexpr (!kClasses) return targets(row, column);
    return static_cast<int32_t>(targets(row, 0)) == first_column + static_cast<int32_t>(column) ? 1 : 0;
  }
};

struct FindTop {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "find top output";
  using State = TopOutput;

  device::View<const float> outputs;
  device::View<RowScore> scores;
  int32_t first_column;

  SPILLWAY_HD static State identity() { return {-INFINITY, INT32_MAX}; }
  SPILLWAY_HD static State combine(State a, State b) {
    const bool replaces = (b.value > a.value) | ((b.value == a.value) & (b.column < a.column));
    return {replaces ? b.value : a.value, replaces ? b.column : a.column};
  }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    return {outputs(row, column), first_column + static_cast<int32_t>(column)};
  }
  /// A new top changes what the sums of the earlier tiles are relative to.
  SPILLWAY_HD void store(int64_t row, State top) const {
    RowScore& score = scores(row, 0);
    if (first_column > 0) {
      if (top.value <= score.top.value) return;
      score.sums.exponentials *= math::exp(score.top.value - top.value);
      score.sums.target_weighted += score.sums.targets * (score.top.value - top.value);
      score.sums.target_at_top = 0;
    }
    score.top = top;
  }
};

template <bool kClasses>
struct SumSoftmax {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "cross-entropy";
  using State = SoftmaxSums;

  device::View<const float> outputs;
  device::View<const float> targets;
  device::View<RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) {
    return {a.exponentials + b.exponentials, a.target_weighted + b.target_weighted, a.targets + b.targets,
            a.target_at_top + b.target_at_top,
            a.largest_target > b.largest_target ? a.largest_target : b.largest_target};
  }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    const TopOutput& top = scores(row, 0).top;
    const float shifted = outputs(row, column) - top.value;
    const float target = settings.target<kClasses>(targets, row, column);
    return {math::exp(shifted), target * shifted, target,
            settings.first_column + static_cast<int32_t>(column) == top.column ? target : 0, target};
  }
  SPILLWAY_HD void store(int64_t row, State part) const {
    RowScore& score = scores(row, 0);
    const State sums = settings.first_column == 0 ? part : combine(score.sums, part);
    score.sums = sums;
    score.loss = sums.targets * logf(sums.exponentials) - sums.target_weighted;
    score.correct = sums.target_at_top > 0 && sums.target_at_top == sums.largest_target ? 1 : 0;
  }
};

template <bool kClasses>
struct AddSoftmaxGradient {
  static constexpr const char* kName = "cross-entropy gradient";
  static constexpr int64_t kCost = 6;

  device::View<const float> outputs;
  device::View<const float> targets;
  device::View<const RowScore> scores;
  device::View<float> gradient;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const RowScore& score = scores(row, 0);
    const float probability = math::exp(outputs(row, column) - score.top.value) / score.sums.exponentials;
    const float slope = probability * score.sums.targets - settings.target<kClasses>(targets, row, column);
    device::add_or_set(gradient(row, column), slope * settings.weight, settings.accumulate);
  }
};

/// Writes the likeliest class of each row and its probability.
struct NameTopClass {
  static constexpr const char* kName = "name top class";

  device::View<const RowScore> scores;
  device::View<float> answers;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const RowScore& score = scores(row, 0);
    answers(row, column) = column == 0 ? static_cast<float>(score.top.column) : 1 / score.sums.exponentials;
  }
};

struct SquaredError {
  static constexpr const char* kName = "mse";
  SPILLWAY_HD static float loss(float output, float target) { return (output - target) * (output - target); }
  SPILLWAY_HD static float slope(float output, float target) { return 2 * (output - target); }
};

/// Of logits, which stays finite where a sigmoid would round to 0 or 1.
struct BinaryCrossEntropy {
  static constexpr const char* kName = "bce";
  SPILLWAY_HD static float loss(float output, float target) {
    return (output < 0 ? 0 : output) - output * target + log1pf(math::exp(-math::abs(output)));
  }
  SPILLWAY_HD static float slope(float output, float target) { return math::sigmoid(output) - target; }
};

/// For losses that judge each output by itself. Each term has the weight of one output in its row.
template <class Function>
struct SumTerms {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = Function::kName;

  struct State {
    float loss;
    float correct;
  };

  device::View<const float> outputs;
  device::View<const float> targets;
  device::View<RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) { return {a.loss + b.loss, a.correct + b.correct}; }
  SPILLWAY_HD State load(int64_t row, int64_t column) const {
    const float output = outputs(row, column);
    const float target = targets(row, column);
    return {Function::loss(output, target), (output > 0) == (target > 0.5F) ? 1.0F : 0.0F};
  }
  SPILLWAY_HD void store(int64_t row, State part) const {
    device::add_or_set(scores(row, 0).loss, part.loss * settings.weight, settings.first_column > 0);
    device::add_or_set(scores(row, 0).correct, part.correct * settings.weight, settings.first_column > 0);
  }
};

template <class Function>
struct AddTermGradient {
  static constexpr const char* kName = "loss gradient";

  device::View<const float> outputs;
  device::View<const float> targets;
  device::View<float> gradient;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const float slope = Function::slope(outputs(row, column), targets(row, column));
    device::add_or_set(gradient(row, column), slope * settings.weight, settings.accumulate);
  }
};

struct SumScores {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "sum scores";

  struct State {
    double loss;
    double correct;
    double samples;
  };

  device::View<const RowScore> scores;
  device::View<Score> total;
  bool accumulate;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) {
    return {a.loss + b.loss, a.correct + b.correct, a.samples + b.samples};
  }
  SPILLWAY_HD State load(int64_t row, int64_t /*column*/) const {
    return {scores(row, 0).loss, scores(row, 0).correct, 1};
  }
  SPILLWAY_HD void store(int64_t /*column*/, State part) const {
    device::add_or_set(total.data->loss, part.loss, accumulate);
    device::add_or_set(total.data->correct, part.correct, accumulate);
    device::add_or_set(total.data->samples, part.samples, accumulate);
  }
};

}  // namespace spillway::nn
