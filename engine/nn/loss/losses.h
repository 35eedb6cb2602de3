#pragma once

#include "engine/nn/loss/tally.h"
#include "engine/nn/tape/tape.h"

namespace spillway::nn {

/// As PyTorch's CrossEntropyLoss, BCEWithLogitsLoss and MSELoss: means over the batch.
enum class Loss : uint8_t { cross_entropy, bce, mse };

struct Criterion {
  Loss loss;
  /// Some class numbers are negative. Those rows count for nothing, as with PyTorch's `ignore_index`.
  bool is_masked = false;
  /// A float for each class, by which training weighs its rows; or null.
  const schedule::Tile* class_weights = nullptr;
};

/// What a network ends in.
struct Outputs {
  Variable values;
  /// If not null, the logits are the values times these weights, which have a row for each class. They are
  /// computed a tile at a time and again for the backward pass, so that they need not all exist at once.
  Parameter* readout = nullptr;
  /// Logits of no more bytes than this are kept for that pass instead, which gives the same bits.
  size_t room_for_logits = 0;
};

/// Adds the batch to `tally`, and in training makes its mean loss what the tape differentiates. `targets` is shaped
/// like the outputs, or for cross-entropy may be one column of class numbers, as it must be with a readout.
void score_batch(Tape& tape, const Criterion& criterion, const Outputs& outputs, tiles::Matrix targets, Tally& tally);

/// Two columns: the class with the largest logit, and its probability.
tiles::Matrix top_classes(const Outputs& outputs);

tiles::Matrix softmax(const Variable& logits);

}  // namespace spillway::nn
