#include "engine/expression/product_result.h"

namespace spillway::expression {

ProductResult::ProductResult(Evaluation& evaluation, const Node& product, const ProductCut& cut, const RowTaker* taker)
    : shape_(product.shape),
      cut_(cut),
      taker_(taker),
      slice_(choose_slice()),
      finished_(
          evaluation.stored.try_emplace(&product, evaluation.queue(), shape_, slice_, product.type).first->second) {
  if (slice_ != cut.tile) sums_.emplace(evaluation.queue(), shape_, cut.tile, product.type);
}

/// A long run of the result needs a whole row of tiles at once, which would crowd the products out of a small memory.
/// Finished tiles are then cut into slices, of which a row is small.
Shape ProductResult::choose_slice() const {
  constexpr int64_t kSlicesOfTile = 8;
  if (!taker_ || cut_.is_roomy || shape_[0] <= cut_.block[0] || shape_[1] == cut_.tile[1]) return cut_.tile;
  const int64_t rows = ceil_div(cut_.tile[0], kSlicesOfTile);
  return {taker_->unit < cut_.tile[0] ? round_up(rows, taker_->unit) : cut_.tile[0], cut_.tile[1]};
}

// The rows follow from the step alone, since a dry run leaves steps out.
void ProductResult::after_step(const Box& block, int64_t k) {
  if (!taker_) return;
  // Whole rows of tiles are handed over early, so that the next row finds memory that no write still holds.
  const int64_t all_steps = ceil_div(shape_[1], cut_.block[1]) * cut_.depth.count();
  const int64_t steps = cut_.is_roomy ? ceil_div<int64_t>(3 * all_steps, 4) : all_steps;
  const int64_t step = block[1].first / cut_.block[1] * cut_.depth.count() + k;
  if (step >= steps) return;
  const int64_t first = boundary_below(block[0].first - cut_.block[0]);
  const int64_t count = boundary_below(block[0].first) - first;
  hand_over(boundary_below(first + count * step / steps), boundary_below(first + count * (step + 1) / steps));
}

void ProductResult::after_block(const Box& block) {
  if (sums_) {
    for_each_cell(block, cut_.tile, [&](const Box& tile) { finished_.put(sums_->at(tile), Copier::host); });
    sums_->release(block);
  }
  if (taker_ && block[0].end() == shape_[0] && block[1].end() == shape_[1])
    hand_over(boundary_below(block[0].first), shape_[0]);
}

void ProductResult::hand_over(int64_t first, int64_t end) {
  if (first == end) return;
  taker_->take({first, end - first});
  const int64_t top = first / slice_[0] * slice_[0];
  finished_.release({{top, (end - top) / slice_[0] * slice_[0]}, {0, shape_[1]}});
}

}  // namespace spillway::expression
