#pragma once

#include <cfloat>
#include <cmath>

#include "engine/core/inline_math.h"
#include "engine/tiles/matrix_kernels.h"

namespace spillway::nn {

using device::Port;

/// The softmax of one query, over the keys so far.
struct alignas(device::kVectorBytes) RunningSoftmax {
  float top;
  float sum;    ///< Of the exponentials, less the top.
  float decay;  ///< By which the latest keys have shrunk the earlier ones' weights.
  float drift;  ///< For the backward pass: the output times its gradient.
};

/// Where the scores of a strip of queries against some keys lie. They have a matrix for each key head of each sequence.
struct ScoreBlock {
  int32_t rows;       ///< Of each matrix.
  int32_t all_rows;   ///< Of each matrix in the tile of queries.
  int32_t first_row;  ///< Of the strip among those.
  int32_t group;      ///< Rows for each token.
  int32_t key_heads;  ///< Of each sequence in the tile.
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

  /// In the tile of queries.
  SPILLWAY_HD int32_t row_of(int64_t row) const {
    return static_cast<int32_t>(row) / rows * all_rows + first_row + static_cast<int32_t>(row) % rows;
  }
  SPILLWAY_HD int32_t query(int64_t row) const { return first_query + static_cast<int32_t>(row) % rows / group; }
  /// Keys after the query count for nothing, nor do those before its window.
  SPILLWAY_HD float masked(float score, int64_t row, int64_t key) const {
    const int32_t age = query(row) - first_key - static_cast<int32_t>(key);
    return static_cast<uint32_t>(age) < static_cast<uint32_t>(window) ? score * scale : -INFINITY;  // Or negative.
  }
  /// Draws by the place in the whole batch, so that the tiling changes nothing.
  template <bool kDrops>
  SPILLWAY_HD float kept(int64_t row, int64_t key) const {
    if constexpr (!kDrops) return 1;
    const int32_t matrix = static_cast<int32_t>(row) / rows;
    const int32_t head = matrix % key_heads * group + static_cast<int32_t>(row) % group;
    const int64_t line = (first_head + matrix / key_heads * all_heads + head) * context + query(row);
    return random.uniform(line * context + first_key + key) < dropout ? 0 : 1 / (1 - dropout);
  }
};

struct FindTopScore {
  static constexpr device::Loop kLoop = device::Loop::rows;
  using State = float;

  device::Ports<Port::in> ports;
  device::View<RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD static State identity() { return -INFINITY; }
  SPILLWAY_HD static State combine(State a, State b) { return a > b ? a : b; }
  SPILLWAY_HD State load(int64_t row, int64_t key, float score) const { return block.masked(score, row, key); }
  SPILLWAY_HD void store(int64_t row, State found) const {
    RunningSoftmax& kept = softmax(block.row_of(row), 0);
    // A window may hide all of the earliest keys from a query, and the top must still be finite.
    const RunningSoftmax old = block.opens ? RunningSoftmax{combine(-FLT_MAX, found), 0, 0, 0} : kept;
    const float top = combine(old.top, found);
    kept = {top, old.sum, math::exp(old.top - top), 0};
  }
};

/// Turns scores into weights, which have yet to be divided by their sum.
template <bool kDrops>
struct WeighScores : device::Summing<float> {
  static constexpr device::Loop kLoop = device::Loop::rows;
  static constexpr const char* kName = "attention: softmax";

  device::Ports<Port::update> ports;
  device::View<RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD State load(int64_t row, int64_t key, float& score) const {
    const float weight = math::exp(block.masked(score, row, key) - softmax(block.row_of(row), 0).top);
    score = weight * block.kept<kDrops>(row, key);
    return weight;
  }
  SPILLWAY_HD void store(int64_t row, State sum) const {
    RunningSoftmax& running = softmax(block.row_of(row), 0);
    running.sum = running.sum * running.decay + sum;
  }
};

struct DecayOutputs {
  static constexpr const char* kName = "attention: rescale";

  device::Ports<Port::update> ports;
  device::View<const RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD device::Route route(int64_t row) const { return {0, block.row_of(row) * ports.operands[0].stride}; }
  SPILLWAY_HD void operator()(int64_t row, int64_t /*feature*/, float& output) const {
    output *= softmax(block.row_of(row), 0).decay;
  }
};

/// Turns scores into weights again, and the weights' gradient into that of the scores.
template <bool kDrops>
struct ScoreGradients {
  static constexpr const char* kName = "attention: softmax gradient";
  static constexpr int64_t kCost = 8;

  device::Ports<Port::update, Port::update> ports;
  device::View<const RunningSoftmax> softmax;
  ScoreBlock block;

  SPILLWAY_HD void operator()(int64_t row, int64_t key, float& score, float& gradient) const {
    const RunningSoftmax& running = softmax(block.row_of(row), 0);
    const float weight = math::exp(block.masked(score, row, key) - running.top) * (1 / running.sum);
    const float kept = block.kept<kDrops>(row, key);
    score = weight * kept;
    gradient = weight * (gradient * kept - running.drift) * block.scale;
  }
};

}  // namespace spillway::nn
