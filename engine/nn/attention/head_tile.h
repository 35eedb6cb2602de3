#pragma once

#include <vector>

#include "engine/tiles/matrix.h"

namespace spillway::nn {

/// Some heads of some tokens. It has several sequences only if it has all of their tokens.
struct HeadRegion {
  Range sequences;
  Range tokens;  ///< Of each sequence.
  Range heads;
  int64_t group;  ///< How many heads share their keys. The region has whole groups.
  int64_t head_size;
  int64_t first_row;  ///< Where its first sequence begins among the tokens of the batch.

  int64_t rows() const { return sequences.count * heads.count * tokens.count; }
};

/// A region, in the order that head_kernels.h describes.
class HeadTile {
 public:
  HeadTile(schedule::TaskQueue& queue, const HeadRegion& region, tiles::Storage storage)
      : region_(region), heads_(queue, device::Extent{region.rows(), region.head_size}, storage) {}

  schedule::TaskQueue& queue() const { return heads_.queue(); }
  const HeadRegion& region() const { return region_; }
  bool is_written() const { return heads_.is_written(); }
  schedule::Operand<const float> read() const { return heads_.read({0, 0}); }
  schedule::Operand<float> contribute() { return heads_.contribute({0, 0}); }
  void clear();

  /// `tokens` has a row for each token, and its heads begin at `first_column`.
  void gather(const tiles::Matrix& tokens, int64_t first_column);
  /// Gathers `dy`, and finds the drift of each row's `RunningSoftmax`.
  void gather_gradient(const tiles::Matrix& y, const tiles::Matrix& dy, const schedule::Tile& softmax);
  void scatter(tiles::Matrix& tokens, int64_t first_column, bool accumulate) const;
  /// Divides each row by the sum in its `RunningSoftmax` on the way.
  void scatter_outputs(tiles::Matrix& tokens, const schedule::Tile& softmax) const;

  /// For keys: a row for each head of each sequence, with its first token.
  tiles::Matrix first_tokens() const;
  void subtract(const tiles::Matrix& origins);

  /// Applies rotary positions, or with a `direction` of -1 undoes them. `angles` is a tile of `rotary_angles`.
  void rotate(schedule::Operand<const float> angles, float direction);

 private:
  template <class Visitor>
  void for_each_overlap(const tiles::Matrix& tokens, int64_t first_column, Visitor visitor) const;

  HeadRegion region_;
  tiles::Matrix heads_;
};

/// For each position, the cosine of its angle at each frequency, and then the sines.
tiles::Matrix rotary_angles(schedule::TaskQueue& queue, tiles::Tiling positions, const std::vector<float>& frequencies);

}  // namespace spillway::nn
