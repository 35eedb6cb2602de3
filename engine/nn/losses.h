#pragma once

#include "engine/nn/loss_kernels.h"
#include "engine/nn/tape.h"

namespace spillway {

/// As PyTorch's CrossEntropyLoss, BCEWithLogitsLoss and MSELoss: means over the batch.
enum class Loss : uint8_t { cross_entropy, bce, mse };

/// Sums scores on the device, so that no step has to wait for the host.
class Tally {
 public:
  explicit Tally(TaskQueue& queue) : queue_(queue), turnstile_(queue) {}

  void add(const Tile& row_scores, int64_t rows);

  /// Hands what was added since the last report to `receiver`, as a host task. Reports arrive in order.
  void report(std::function<void(const Score&)> receiver);

 private:
  TaskQueue& queue_;
  Turnstile turnstile_;
  Tile total_;
};

/// Adds the batch to `tally`, and the gradient of its mean loss to that of `outputs` if they have one. `targets`
/// is shaped like the outputs, or else is one column of class numbers.
void score_batch(Loss loss, const Variable& outputs, const Matrix& targets, Tally& tally);

/// Two columns: the class with the largest logit, and its probability.
Matrix top_classes(const Matrix& logits);

}  // namespace spillway
