// The gradient that passes through a frozen readout is the mean of its rows under the softmax, less the row of the
// target. So it can be summed while the logits are first made, as attention sums its values.

#pragma once

#include "engine/nn/loss/loss_kernels.h"

namespace spillway::nn {

/// Turns logits into their exponentials, less the top so far. The target's is left out, lest its row cancel itself.
struct WeighOtherClasses {
  static constexpr const char* kName = "readout: weigh classes";
  static constexpr int64_t kCost = 5;

  device::View<float> logits;
  device::View<const float> targets;
  device::View<const RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const float weight = math::exp(logits(row, column) - scores(row, 0).top.value);
    logits(row, column) = weight * (1 - settings.target<true>(targets, row, column));
  }
};

struct DecayRows {
  static constexpr const char* kName = "readout: rescale";

  device::View<const RowScore> scores;
  device::View<float> sums;
  device::NoSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const { sums(row, column) *= scores(row, 0).decay; }
};

struct AddReadoutGradient {
  static constexpr const char* kName = "readout: join gradient";
  static constexpr int64_t kCost = 6;

  device::View<const RowScore> scores;
  device::View<const float> others;
  device::View<const float> own;  ///< Unwritten for a row that does not count.
  device::View<float> gradient;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const RowScore& score = scores(row, 0);
    const float rest = score.sums.exponentials - math::exp(score.sums.target_weighted);
    const float slope = (others(row, column) - rest * own(row, column)) / score.sums.exponentials;
    device::add_or_set(gradient(row, column), score.counts > 0 ? slope * settings.weight * score.share : 0,
                       settings.accumulate);
  }
};

}  // namespace spillway::nn
