#pragma once

#include "apps/jobs/train/card/model_card.h"
#include "engine/schedule/layout.h"

namespace spillway::jobs {

/// Decides which blocks compute their activations again in the backward pass, in place of moving them.
class Recomputation {
 public:
  Recomputation() = default;
  /// `state_bytes` are those of the weights that change, and of what the optimizer keeps for them.
  /// `number_bytes` are those of one activation.
  Recomputation(const ModelCard& card, size_t state_bytes, size_t number_bytes, schedule::Allowance allowance,
                bool on_gpu);

  /// How many of the first blocks, for a batch of which this rank has so many tokens.
  int64_t blocks_for(int64_t tokens) const;

 private:
  int64_t blocks_ = 0;
  double kept_bytes_ = 0;  // Of one block for each token, as is the next.
  double input_bytes_ = 0;
  double room_ = 0;
  double least_tokens_ = INFINITY;  // With fewer, moving is cheaper.
};

}  // namespace spillway::jobs
