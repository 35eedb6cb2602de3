#pragma once

#include "engine/nn/optimizer_kernels.h"
#include "engine/nn/tape.h"

namespace spillway {

enum class OptimizerKind : uint8_t { sgd, adam, adamw, rmsprop };

struct OptimizerSettings {
  /// With PyTorch's defaults.
  explicit OptimizerSettings(OptimizerKind optimizer)
      : kind(optimizer),
        rate(kind == OptimizerKind::rmsprop ? 1e-2 : 1e-3),
        weight_decay(kind == OptimizerKind::adamw ? 1e-2 : 0) {}

  OptimizerKind kind;
  double rate;
  double weight_decay;
  double momentum = 0;  ///< SGD and RMSprop.
  double alpha = 0.99;  ///< RMSprop.
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
};

/// The sink that applies step number `step`, counted from 1, to each tile as its gradient completes.
GradientSink optimizer_step(const OptimizerSettings& settings, int64_t step);

}  // namespace spillway
