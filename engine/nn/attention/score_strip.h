#pragma once

#include "engine/nn/attention/attention_kernels.h"
#include "engine/nn/attention/head_tile.h"

namespace spillway::nn {

/// One block of tokens, for some heads of some sequences. It may hold their gradients instead.
struct TokenBlock {
  HeadTile queries;
  HeadTile keys;
  HeadTile values;
  schedule::Tile softmax{};
};

/// The tasks of a strip of one block's queries against those keys of another block that it sees. Scores are kept as
/// activations are, so in bf16 none is ever written as a float.
class ScoreStrip {
 public:
  /// `keys` counts from the start of `earlier`.
  ScoreStrip(const TokenBlock& later, const TokenBlock& earlier, const ScoreBlock& place, Range keys);

  /// Adds the weighted values to `outputs`, and brings the running softmax up to date.
  void attend(HeadTile& outputs) const;
  void attend_backwards(const HeadTile& from_above, HeadTile& to_queries, TokenBlock& to_earlier) const;

 private:
  /// Some rows of each matrix of a tile.
  template <class T>
  struct Part {
    schedule::Operand<T> first;
    int64_t rows;
    int64_t columns;
    int64_t all_rows;
    bool transposed = false;

    Part transpose() const { return {first, columns, rows, all_rows, true}; }
    device::MatmulOperand layout() const { return {first.stride, all_rows * first.stride, transposed, first.type()}; }
  };

  template <class T>
  Part<T> of_queries(schedule::Operand<T> tile) const {
    return {tile.from(place_.first_row), place_.rows, head_size_, place_.all_rows};
  }
  template <class T>
  Part<T> of_keys(schedule::Operand<T> tile) const {
    return {tile.from(keys_.first), keys_.count, head_size_, earlier_.keys.region().tokens.count};
  }
  template <class T>
  Part<T> of_scores(schedule::Operand<T> tile) const {
    return {tile, place_.rows, keys_.count, place_.rows};
  }

  device::Extent extent() const { return {matrices_ * place_.rows, keys_.count}; }
  void multiply(const Part<const float>& a, const Part<const float>& b, const Part<float>& c) const;
  tiles::Matrix scores_of(const HeadTile& queries, const HeadTile& keys) const;
  Part<float> add_to_keys(HeadTile& gradient) const;

  const TokenBlock& later_;
  const TokenBlock& earlier_;
  schedule::TaskQueue& queue_;
  ScoreBlock place_;
  Range keys_;
  int64_t head_size_;
  int64_t matrices_;
};

}  // namespace spillway::nn
