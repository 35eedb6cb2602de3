// A row of outputs may span several tiles, so these kernels carry a `RowScore` from one to the next.
#pragma once

#include <cmath>

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

using device::Port;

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
  float counts;  ///< 1, or 0 for a row whose class is negative.
  float share;   ///< By which its gradient is multiplied.
  float decay;   ///< By which the latest tile has shrunk the exponentials of the earlier ones.

  SPILLWAY_HD float probability_of(float logit) const { return math::exp(logit - top.value) / sums.exponentials; }
};

/// Where a tile lies in its rows. With `kClasses` a row has one class number, in place of a target for each output.
struct LossSettings {
  int32_t first_column;
  float weight;  ///< Of one term in the mean.

  template <bool kClasses>
  SPILLWAY_HD float target(device::View<const float> targets, int64_t row, int64_t column) const {
    if constexpr (!kClasses) return targets(row, column);
    return static_cast<int32_t>(targets(row, 0)) == first_column + static_cast<int32_t>(column) ? 1 : 0;
  }
};

struct FindTop {
  static constexpr device::Loop kLoop = device::Loop::rows;
  using State = TopOutput;

  device::Ports<Port::in> ports;
  device::View<RowScore> scores;
  int32_t first_column;

  SPILLWAY_HD static State identity() { return {-INFINITY, INT32_MAX}; }
  SPILLWAY_HD static State combine(State a, State b) {
    const bool replaces = (b.value > a.value) | ((b.value == a.value) & (b.column < a.column));
    return {replaces ? b.value : a.value, replaces ? b.column : a.column};
  }
  SPILLWAY_HD State load(int64_t /*row*/, int64_t column, float output) const {
    return {output, first_column + static_cast<int32_t>(column)};
  }
  /// A new top changes what the sums of the earlier tiles are relative to.
  SPILLWAY_HD void store(int64_t row, State top) const {
    RowScore& score = scores(row, 0);
    score.decay = 1;
    if (first_column > 0) {
      if (top.value <= score.top.value) return;
      score.decay = math::exp(score.top.value - top.value);
      score.sums.exponentials *= score.decay;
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

  device::Ports<Port::in> ports;
  device::View<const float> targets;
  device::View<RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) {
    return {a.exponentials + b.exponentials, a.target_weighted + b.target_weighted, a.targets + b.targets,
            a.target_at_top + b.target_at_top,
            a.largest_target > b.largest_target ? a.largest_target : b.largest_target};
  }
  SPILLWAY_HD State load(int64_t row, int64_t column, float output) const {
    const TopOutput& top = scores(row, 0).top;
    const float shifted = output - top.value;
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
    score.counts = kClasses && targets(row, 0) < 0 ? 0 : 1;
    score.share = 1;
  }
};

template <bool kClasses>
struct AddSoftmaxGradient {
  static constexpr const char* kName = "cross-entropy gradient";
  static constexpr int64_t kCost = 6;

  device::Ports<Port::in, Port::sum> ports;
  device::View<const float> targets;
  device::View<const RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column, float output, float& gradient) const {
    const RowScore& score = scores(row, 0);
    const float probability = score.probability_of(output);
    const float slope = probability * score.sums.targets - settings.target<kClasses>(targets, row, column);
    gradient += slope * settings.weight * score.share;
  }
};

/// The class that a number, or the probability of class 1, stands for.
SPILLWAY_HD inline int32_t class_of(float target) { return static_cast<int32_t>(ceilf(target - 0.5F)); }

/// Gives each row its weight as its share, and sums those.
struct WeighRows : device::Summing<double> {
  static constexpr device::Loop kLoop = device::Loop::columns;
  static constexpr const char* kName = "weigh rows";

  struct Settings {
    bool by_class;  ///< Otherwise each row that counts weighs 1.
    bool accumulate;
  };

  device::View<const float> classes;
  device::View<const float> class_weights;
  device::View<RowScore> scores;
  device::View<double> total;
  Settings settings;

  SPILLWAY_HD State load(int64_t row, int64_t /*column*/) const {
    RowScore& score = scores(row, 0);
    score.share = settings.by_class ? class_weights(0, class_of(classes(row, 0))) : score.counts;
    return score.share;
  }
  SPILLWAY_HD void store(int64_t /*column*/, State sum) const {
    device::add_or_set(*total.data, sum, settings.accumulate);
  }
};

/// Divides the weights by their sum. With weights by class, the losses are scaled so that their mean is the weighted
/// one.
struct ShareOutRows {
  static constexpr const char* kName = "share out rows";

  struct Settings {
    bool by_class;
    float batch_rows;
  };

  device::View<const double> total;
  device::View<RowScore> scores;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/) const {
    RowScore& score = scores(row, 0);
    score.share = *total.data > 0 ? score.share / static_cast<float>(*total.data) : 0;
    if (settings.by_class) score.loss *= score.share * settings.batch_rows;
  }
};

/// Runs over the classes. Each has a row of counts, which no other thread writes.
struct CountClasses {
  static constexpr const char* kName = "count classes";
  static constexpr int64_t kCost = 256;

  // The columns of the counts. If there are more, they are how often each class was predicted for this one.
  static constexpr int32_t kActual = 0;
  static constexpr int32_t kPredicted = 1;
  static constexpr int32_t kCorrect = 2;
  static constexpr int32_t kConfusion = 3;

  struct Settings {
    int32_t rows;
    bool is_binary;  ///< The rows have one output, and so no top.
    bool accumulate;
  };

  device::View<const float> classes;
  device::View<const RowScore> scores;
  device::View<double> counts;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t own, int64_t /*column*/) const {
    for (int64_t column = 0; !settings.accumulate && column < counts.stride; ++column) counts(own, column) = 0;
    for (int32_t row = 0; row < settings.rows; ++row) {
      const int32_t actual = class_of(classes(row, 0));
      const int32_t mistaken = settings.is_binary ? 1 - actual : scores(row, 0).top.column;
      const int32_t predicted = scores(row, 0).correct > 0 ? actual : mistaken;
      if (predicted == own) counts(own, kPredicted) += 1;
      if (actual != own) continue;
      counts(own, kActual) += 1;
      if (predicted == own) counts(own, kCorrect) += 1;
      if (static_cast<uint32_t>(predicted) < counts.stride - kConfusion) counts(own, kConfusion + predicted) += 1;
    }
  }
};

/// Writes the likeliest class of each row and its probability.
struct NameTopClass {
  static constexpr const char* kName = "name top class";

  device::View<const RowScore> scores;
  device::View<float> answers;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const RowScore& score = scores(row, 0);
    answers(row, column) = column == 0 ? static_cast<float>(score.top.column) : 1 / score.sums.exponentials;
  }
};

struct NameProbabilities {
  static constexpr const char* kName = "softmax";
  static constexpr int64_t kCost = 5;

  device::Ports<Port::in, Port::out> ports;
  device::View<const RowScore> scores;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/, float logit, float& probability) const {
    probability = scores(row, 0).probability_of(logit);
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

  device::Ports<Port::in> ports;
  device::View<const float> targets;
  device::View<RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD static State identity() { return {}; }
  SPILLWAY_HD static State combine(State a, State b) { return {a.loss + b.loss, a.correct + b.correct}; }
  SPILLWAY_HD State load(int64_t row, int64_t column, float output) const {
    const float target = targets(row, column);
    return {Function::loss(output, target), (output > 0) == (target > 0.5F) ? 1.0F : 0.0F};
  }
  SPILLWAY_HD void store(int64_t row, State part) const {
    device::add_or_set(scores(row, 0).loss, part.loss * settings.weight, settings.first_column > 0);
    device::add_or_set(scores(row, 0).correct, part.correct * settings.weight, settings.first_column > 0);
    scores(row, 0).counts = scores(row, 0).share = 1;
  }
};

template <class Function>
struct AddTermGradient {
  static constexpr const char* kName = "loss gradient";

  device::Ports<Port::in, Port::sum> ports;
  device::View<const float> targets;
  device::View<const RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column, float output, float& gradient) const {
    gradient += Function::slope(output, targets(row, column)) * settings.weight * scores(row, 0).share;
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
    return {scores(row, 0).loss, scores(row, 0).correct, scores(row, 0).counts};
  }
  SPILLWAY_HD void store(int64_t /*column*/, State part) const {
    device::add_or_set(total.data->loss, part.loss, accumulate);
    device::add_or_set(total.data->correct, part.correct, accumulate);
    device::add_or_set(total.data->samples, part.samples, accumulate);
  }
};

}  // namespace spillway::nn
