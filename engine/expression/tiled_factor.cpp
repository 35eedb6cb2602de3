#include "engine/expression/tiled_factor.h"

namespace spillway::expression {

TiledFactor::TiledFactor(Evaluation& evaluation, const NodePtr& factor, const Shape& tile, ElementType type,
                         int64_t tiles_in_band)
    : evaluation_(evaluation),
      transposed_(factor->transpose_of() != nullptr),
      node_(transposed_ ? factor->transpose_of() : factor),
      band_(transposed_ ? Shape{tile[1], tile[0]} : tile),
      tiles_(evaluation.queue(), node_->shape, band_, type) {
  band_[node_->orders.empty() ? 1 : node_->orders[0][0]] *= tiles_in_band;
  band_ = {round_up(node_->grain[0], band_[0]), round_up(node_->grain[1], band_[1])};
  cell_ = evaluation.cell_for(*node_, {std::min(band_[0], node_->shape[0]), std::min(band_[1], node_->shape[1])},
                              node_->grain);
}

void TiledFactor::fill_bands_from(const Box& box) {
  for_each_cell(as_stored(box), band_, [&](const Box& part) {
    if (part[0].first % band_[0] != 0 || part[1].first % band_[1] != 0) return;
    const Box band = overlap_of({{part[0].first, band_[0]}, {part[1].first, band_[1]}}, whole_box(node_->shape));
    repeat_for_cells(evaluation_.queue(), band, cell_, [&](const Box& cell) {
      const Piece piece = evaluation_.evaluate(*node_, cell).as(tiles_.type());
      tiles_.put(piece, piece.is_from_host() ? Copier::host : Copier::kernel);
    });
  });
}

}  // namespace spillway::expression
