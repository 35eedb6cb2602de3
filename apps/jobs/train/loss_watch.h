#pragma once

#include <optional>

#include "engine/nn/loss/losses.h"

namespace spillway::jobs {

/// Ends a run that has diverged.
struct LossWatch {
  void watch(const nn::Score& score, int64_t step);
  /// `part` is "test" or "validation".
  void require_finite(double loss, const char* part) const;
  [[noreturn]] void fail_diverged(const std::string& symptom) const;

  bool judges;  ///< All ranks see the same scores. Only the leader judges, lest a quicker rank be named as the cause.
  bool is_regression;
  const double& rate;
  std::optional<double> first_loss{};
};

}  // namespace spillway::jobs
