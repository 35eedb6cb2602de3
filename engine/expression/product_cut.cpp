#include "engine/expression/product_cut.h"

#include <cmath>

namespace spillway::expression {
namespace {

int64_t choose_edge(const Evaluation& evaluation, const Shape& shape, int64_t inner, ElementType type) {
  auto edge = static_cast<int64_t>((type == ElementType::f32 ? 2 : 1) * std::sqrt(evaluation.tile_elements()));
  // Larger tiles multiply faster, where three of them are still under a tenth of the factors.
  constexpr int64_t kEdgeThatFillsAGpu = 2048;
  const bool is_large_enough = evaluation.queue().device().gpu() && edge >= kEdgeThatFillsAGpu;
  if (type == ElementType::f32 && !is_large_enough && (shape[0] + shape[1]) * inner >= 128 * edge * edge) edge *= 2;
  // Each tile has a record outside the budget, so their number is held down.
  constexpr int64_t kMostTiles = 16384;
  while (std::max({shape[0] * inner, inner * shape[1], shape[0] * shape[1]}) > kMostTiles * edge * edge) edge *= 2;
  return edge;
}

}  // namespace

ProductCut::ProductCut(const Evaluation& evaluation, const Shape& shape, int64_t inner, ElementType type) {
  const int64_t edge = choose_edge(evaluation, shape, inner, type);
  // Thin factors get long tiles.
  const auto stretched = [&](int64_t length, int64_t beside) {
    return tiles::Tiling::balanced(length, edge * std::max<int64_t>(1, edge / beside));
  };
  const tiles::Tiling columns = stretched(shape[1], std::max(inner, shape[0]));
  tile = {stretched(shape[0], std::max(inner, shape[1])).edge, columns.edge};
  depth = stretched(inner, std::max(shape[0], shape[1]));

  const size_t room = evaluation.room_bytes() / 4 * 3;  // The planner keeps up to a quarter free.
  const size_t tile_bytes = edge * edge * size_of(type);
  // Each piece that is read adds to all tiles of its band, so one that memory cannot hold would spill again and again.
  constexpr size_t kMostTilesInBand = 8;
  const size_t piece_bytes = evaluation.tile_elements() * size_of(type);
  tiles_in_band =
      static_cast<int64_t>(std::clamp<size_t>(left_over(room, 2 * piece_bytes) / tile_bytes, 1, kMostTilesInBand));

  const auto room_tiles = static_cast<int64_t>(room / tile_bytes);
  is_roomy = (depth.count() + 2) * columns.count() + 2 * depth.count() <= room_tiles;
  // Single rows finish soonest. Where the factors spill, a square moves the least data: n by n tiles of the result,
  // beside n of one factor and one of the other.
  const auto side = static_cast<int64_t>(std::clamp(std::sqrt(static_cast<double>(room_tiles)) - 0.5, 1.0, 1e6));
  block = is_roomy ? Shape{tile[0], shape[1]} : Shape{side * tile[0], side * tile[1]};
}

}  // namespace spillway::expression
