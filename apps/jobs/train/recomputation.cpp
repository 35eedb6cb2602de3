#include "apps/jobs/train/recomputation.h"

namespace spillway::jobs {

Recomputation::Recomputation(const ModelCard& card, size_t state_bytes, size_t number_bytes,
                             schedule::Allowance allowance, bool on_gpu)
    : blocks_(card.blocks) {
  if (blocks_ == 0) return;
  const double bytes_of_token =
      card.activations(1) / static_cast<double>(card.sample_shape[0]) * static_cast<double>(number_bytes);
  kept_bytes_ = bytes_of_token / static_cast<double>(blocks_);
  input_bytes_ = static_cast<double>(card.block_width * sizeof(float));
  size_t memory = on_gpu ? allowance.vram : allowance.ram;
  if (card.adapted()) {
    least_tokens_ = 0;  // The activations would be all that is written.
  } else if (on_gpu) {
    // Beside weights that change, only the disk is slower than a repeat. That brings the weights once more, and spares
    // the activations two trips.
    memory += allowance.ram;
    least_tokens_ = static_cast<double>(card.parameter_count() * number_bytes) / (2 * bytes_of_token);
  }
  // Frozen weights can be read again at any time, so all that they need is the quarter that they pass through.
  room_ = static_cast<double>(left_over(memory / 4 * 3, state_bytes));
}

int64_t Recomputation::blocks_for(int64_t tokens) const {
  if (static_cast<double>(tokens) < least_tokens_) return 0;
  const double excess = static_cast<double>(blocks_) * kept_bytes_ - room_ / static_cast<double>(tokens);
  // The last block is used again at once.
  return static_cast<int64_t>(
      std::clamp(std::ceil(excess / (kept_bytes_ - input_bytes_)), 0.0, static_cast<double>(blocks_ - 1)));
}

}  // namespace spillway::jobs
