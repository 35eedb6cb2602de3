// The gradient that passes through a frozen readout is the mean of its rows under the softmax, less the row of the
// target. So it can be summed while the logits are first made, as attention sums its values.

#pragma once

#include "engine/nn/loss/loss_kernels.h"

namespace spillway::nn {

/// Turns logits into their exponentials, less the top so far. The target's is left out, lest its row cancel itself.
struct WeighOtherClasses {
  static constexpr const char* kName = "readout: weigh classes";
  static constexpr int64_t kCost = 5;

  device::Ports<Port::in, Port::out> ports;
  device::View<const float> targets;
  device::View<const RowScore> scores;
  LossSettings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t column, float logit, float& weight) const {
    weight = math::exp(logit - scores(row, 0).top.value) * (1 - settings.target<true>(targets, row, column));
  }
};

struct DecayRows {
  static constexpr const char* kName = "readout: rescale";

  device::Ports<Port::update> ports;
  device::View<const RowScore> scores;

  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/, float& sum) const { sum *= scores(row, 0).decay; }
};

struct AddReadoutGradient {
  static constexpr const char* kName = "readout: join gradient";
  static constexpr int64_t kCost = 6;

  device::Ports<Port::in, Port::in, Port::sum> ports;
  device::View<const RowScore> scores;
  LossSettings settings;

  /// `own` is unwritten for a row that does not count.
  SPILLWAY_HD void operator()(int64_t row, int64_t /*column*/, float others, float own, float& gradient) const {
    const RowScore& score = scores(row, 0);
    const float rest = score.sums.exponentials - math::exp(score.sums.target_weighted);
    const float slope = (others - rest * own) / score.sums.exponentials;
    gradient += score.counts > 0 ? slope * settings.weight * score.share : 0;
  }
};

}  // namespace spillway::nn
