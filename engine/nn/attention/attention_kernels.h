// Attention works on tiles that are ordered by sequence, head, token and feature, so that each head is a matrix.

#pragma once

#include <cfloat>
#include <cmath>

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

/// The part that a tile of heads shares with a tile that has a row for each token.
struct HeadOverlap {
  int32_t tokens;        ///< Of each sequence in the tile of heads.
  int32_t heads;         ///< In the tile of heads.
  int32_t first_token;   ///< The first that is shared, counted through the sequences of the tile of heads.
  int32_t first_column;  ///< The same, counted through its heads.
  int32_t columns;       ///< How many are shared.
  int32_t shared_heads;  ///< How many heads those belong to.
  bool accumulate;
};

/// Runs over each shared head of each shared token, and its features.
template <bool kToHeads>
struct MoveHeads {
  static constexpr const char* kName = kToHeads ? "attention: split heads" : "attention: join heads";

  device::View<const float> in;
  device::View<float> out;
  HeadOverlap overlap;

  SPILLWAY_HD void operator()(int64_t row, int64_t feature) const {
    const auto head_size = static_cast<int32_t>(kToHeads ? out.stride : in.stride);
    const int32_t shared_token = static_cast<int32_t>(row) / overlap.shared_heads;
    const int32_t head = overlap.first_column / head_size + static_cast<int32_t>(row) % overlap.shared_heads;
    const int32_t token = overlap.first_token + shared_token;
    const int32_t head_row = (token / overlap.tokens * overlap.heads + head) * overlap.tokens + token % overlap.tokens;
    const int64_t column = head * head_size - overlap.first_column + feature;
    if (static_cast<uint32_t>(column) >= static_cast<uint32_t>(overlap.columns)) return;  // Also if it is negative.
    if constexpr (kToHeads) {
      out(head_row, feature) = in(shared_token, column);
    } else {
      device::add_or_set(out(shared_token, column), in(head_row, feature), overlap.accumulate);
    }
  }
};

/// Turns each feature of a head's first half with its partner in the second half, by its position's angle.
struct Rotate {
  static constexpr const char* kName = "attention: rotary positions";
  static constexpr int64_t kCost = 3;

  struct Settings {
    int32_t tokens;
    float direction;
  };

  device::View<const float> angles;  ///< For each token, the cosines and then the sines.
  device::View<float> heads;
  Settings settings;

  SPILLWAY_HD void operator()(int64_t row, int64_t feature) const {
    const int32_t token = static_cast<int32_t>(row) % settings.tokens;
    const int64_t partner = feature + heads.stride / 2;
    const float cosine = angles(token, feature);
    const float sine = angles(token, partner) * settings.direction;
    const float first = heads(row, feature);
    const float second = heads(row, partner);
    heads(row, feature) = first * cosine - second * sine;
    heads(row, partner) = second * cosine + first * sine;
  }
};

/// The softmax of one query, over the keys so far.
struct RunningSoftmax {
  float top;
  float sum;    ///< Of the exponentials, less the top.
  float decay;  ///< By which the latest keys have shrunk the earlier ones' weights.
  float drift;  ///< For the backward pass: the output times its gradient.
};

/// Where the scores of a block of queries against a block of keys lie.
struct ScoreBlock {
  int32_t queries;  ///< Of each sequence.
  int32_t heads;
  int32_t first_query;
  int32_t first_key;
  int32_t window;
  bool opens;  ///< These are the earliest keys that the queries see.
  float scale;
  float dropout;
  RandomStream random;
  int64_t first_head;  ///< Counted through all sequences.
  int64_t all_heads;
  int64_t context;

  SPILLWAY_HD int32_t query(int64_t row) const { return first_query + static_cast<int32_t>(row) % queries; }
  /// Keys after the query count for nothing, nor do those before its window.
  SPILLWAY_HD float masked(float score, int64_t row, int64_t key) const {
    const int32_t age = query(row) - first_key - static_cast<int32_t>(key);
    return static_cast<uint32_t>(age) < static_cast<uint32_t>(window) ? score * scale : -INFINITY;  // Or negative.
  }
  /// Draws by the place in the whole batch, so that the tiling changes nothing.
  template <bool kDrops>
  SPILLWAY_HD float kept(int64_t row, int64_t key) const {
    if constexpr (!kDrops) return 1;
    const int32_t head = static_cast<int32_t>(row) / queries;
    const int64_t line = (first_head + head / heads * all_heads + head % heads) * context + query(row);
    return random.uniform(line * context + first_key + key) < dropout ? 0 : 1 / (1 - dropout);
  }
};

struct FindTopScore {
  static constexpr device::Loop kLoop = device::Loop::rows;
  using State = float;

  device::View<const float> scores;
  device::View<RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD static State identity() { return -INFINITY; }
  SPILLWAY_HD static State combine(State a, State b) { return a > b ? a : b; }
  SPILLWAY_HD State load(int64_t row, int64_t key) const { return block.masked(scores(row, key), row, key); }
  SPILLWAY_HD void store(int64_t row, State found) const {
    RunningSoftmax& running = softmax(row, 0);
    // A window may hide all of the earliest keys from a query, and the top must still be finite.
    if (block.opens) running = {combine(-FLT_MAX, found), 0, 0, 0};
    const float top = combine(running.top, found);
    running.decay = math::exp(running.top - top);
    running.top = top;
  }
};

/// Turns scores into weights, which have yet to be divided by their sum.
template <bool kDrops>
struct WeighScores {
  static constexpr device::Loop kLoop = device::Loop::rows;
  using State = float;

  device::View<float> scores;
  device::View<RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t key) const {
    const float weight = math::exp(block.masked(scores(row, key), row, key) - softmax(row, 0).top);
    scores(row, key) = weight * block.kept<kDrops>(row, key);
    return weight;
  }
  SPILLWAY_HD void store(int64_t row, State sum) const {
    softmax(row, 0).sum = softmax(row, 0).sum * softmax(row, 0).decay + sum;
  }
};

struct RescaleOutputs {
  device::View<const RunningSoftmax> softmax;
  device::View<float> outputs;
  bool is_final;

  SPILLWAY_HD void operator()(int64_t row, int64_t feature) const {
    const float decay = softmax(row, 0).decay;
    const float share = 1 / softmax(row, 0).sum;
    outputs(row, feature) *= is_final ? share : decay;
  }
};

struct MeasureDrift {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "attention: gradient sums";
  using State = float;

  device::View<const float> outputs;
  device::View<const float> gradients;
  device::View<RunningSoftmax> softmax;
  device::NoSettings settings;

  SPILLWAY_HD static State identity() { return 0; }
  SPILLWAY_HD static State combine(State a, State b) { return a + b; }
  SPILLWAY_HD State load(int64_t row, int64_t feature) const { return outputs(row, feature) * gradients(row, feature); }
  SPILLWAY_HD void store(int64_t row, State sum) const { softmax(row, 0).drift = sum; }
};

/// Turns scores into weights again, and the weights' gradient into that of the scores.
template <bool kDrops>
struct ScoreGradients {
  static constexpr int64_t kCost = 8;

  device::View<const RunningSoftmax> softmax;
  device::View<float> scores;
  device::View<float> gradients;
  ScoreBlock block;

  SPILLWAY_HD void operator()(int64_t row, int64_t key) const {
    const RunningSoftmax& running = softmax(row, 0);
    const float weight = math::exp(block.masked(scores(row, key), row, key) - running.top) / running.sum;
    const float kept = block.kept<kDrops>(row, key);
    scores(row, key) = weight * kept;
    gradients(row, key) = weight * (gradients(row, key) * kept - running.drift) * block.scale;
  }
};

}  // namespace spillway::nn
