#pragma once

#include <limits>

#include "apps/train/network.h"

namespace spillway {

/// For early stopping: a copy of the weights from the epoch with the lowest validation loss.
class BestWeights {
 public:
  /// Counted from 1.
  int64_t epoch() const { return epoch_; }

  /// Copies the weights if `loss` is the lowest so far.
  void consider(Network& network, int64_t epoch, double loss) {
    if (loss >= loss_) return;
    loss_ = loss;
    epoch_ = epoch;
    copies_.clear();
    for (Parameter& parameter : network.parameters()) {
      if (!parameter.frozen)
        add_matrix(parameter.value, copies_.emplace_back(&parameter, parameter.value.like()).second);
    }
  }

  void restore() {
    for (auto& [parameter, copy] : copies_) parameter->value = std::move(copy);
    copies_.clear();
  }

 private:
  double loss_ = std::numeric_limits<double>::infinity();
  int64_t epoch_ = 0;
  std::vector<std::pair<Parameter*, Matrix>> copies_;
};

}  // namespace spillway
