#pragma once

#include "engine/expression/product_cut.h"

namespace spillway::expression {

/// The tiles of a product's result, which are finished block by block in C order. With a taker, each row of blocks is
/// handed over bit by bit while the next is multiplied, and then let go.
class ProductResult {
 public:
  /// Stores a grid for `product`. `taker` may be null.
  ProductResult(Evaluation& evaluation, const Node& product, const ProductCut& cut, const RowTaker* taker);

  Piece& sum_at(const Box& tile) { return (sums_ ? *sums_ : finished_).at(tile); }
  /// Call it when `block` has had the products of step `k` along the depth.
  void after_step(const Box& block, int64_t k);
  void after_block(const Box& block);

 private:
  Shape choose_slice() const;
  /// The last row up to `row` at which a range may be cut.
  int64_t boundary_below(int64_t row) const { return std::max<int64_t>(0, row) / taker_->unit * taker_->unit; }
  void hand_over(int64_t first, int64_t end);

  Shape shape_;
  const ProductCut& cut_;
  const RowTaker* taker_;
  Shape slice_;
  PieceGrid& finished_;
  std::optional<PieceGrid> sums_;  // Unless the slices are whole tiles.
};

}  // namespace spillway::expression
