#pragma once

#include <vector>

#include "engine/core/random.h"
#include "engine/nn/tape/sequences.h"
#include "engine/nn/tape/tape.h"
#include "engine/nn/tape/tile_rule.h"

namespace spillway::nn {

struct Attention {
  Sequences sequences{};
  int64_t heads = 0;
  int64_t key_heads = 0;  ///< Each serves an equal group of the queries' heads.
  int64_t head_size = 0;
  float scale = 1;  ///< Of the scores.
  float dropout = 0;
  std::vector<float> rotary_frequencies{};  ///< One for each pair of features, or none.
  int64_t window = 0;                       ///< How many tokens each sees, itself included; zero for all.
  bool has_far_keys = false;  ///< What its keys have in common may be much larger than what tells them apart.
};

/// Heads that lie side by side in a matrix with a row for each token. Several may share one matrix, which they fill.
struct HeadColumns {
  Variable tokens;
  int64_t first = 0;
};

/// Each token attends to itself and to the earlier ones of its sequence and window. Scores exist a strip at a time, and
/// are computed again for the backward pass, so memory is linear in the context. `random` decides dropout.
Variable causal_attention(Tape& tape, const HeadColumns& queries, const HeadColumns& keys, const HeadColumns& values,
                          Attention attention, const TileRule& rule, RandomStream random);

}  // namespace spillway::nn
