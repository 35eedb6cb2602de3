#include <cmath>

#include "engine/expression/operations.h"
#include "engine/tiles/kernel_task.h"
#include "engine/tiles/products.h"
#include "engine/tiles/tiling.h"

namespace spillway::expression {
namespace {

/// How many tiles are filled side by side, so that a file is read in long runs.
constexpr int64_t kTilesInBand = 8;

/// A factor in square tiles. A transposed one of floats is kept as it is stored.
class TiledFactor {
 public:
  TiledFactor(Evaluation& evaluation, const NodePtr& factor, const Shape& tile, ElementType type)
      : transposed_(type == ElementType::f32 && factor->transpose_of()),
        node_(transposed_ ? factor->transpose_of() : factor),
        tile_(transposed_ ? Shape{tile[1], tile[0]} : tile),
        tiles_(evaluation.queue(), node_->shape, tile_, type) {
    Shape band = tile_;
    band[node_->orders.empty() ? 1 : node_->orders[0][0]] *= kTilesInBand;
    band = {round_up(node_->grain[0], band[0]), round_up(node_->grain[1], band[1])};
    const Shape cell = evaluation.cell_for(
        *node_, {std::min(band[0], node_->shape[0]), std::min(band[1], node_->shape[1])}, node_->grain);
    for_each_cell(whole_box(node_->shape), band, [&](const Box& part) {
      repeat_for_cells(evaluation.queue(), part, cell,
                       [&](const Box& box) { tiles_.put(evaluation.evaluate(*node_, box)); });
    });
  }

  const Piece& at(Range rows, Range columns) {
    return tiles_.at(transposed_ ? Box{columns, rows} : Box{rows, columns});
  }
  device::MatmulOperand layout(const Piece& tile) const {
    return {.stride = tile.box()[1].count, .transposed = transposed_};
  }

 private:
  bool transposed_;
  NodePtr node_;
  Shape tile_;
  PieceGrid tiles_;
};

void add_tile_product(TiledFactor& a, TiledFactor& b, Range depth, Piece& c) {
  schedule::TaskQueue& queue = c.queue();
  const Piece& left = a.at(c.box()[0], depth);
  const Piece& right = b.at(depth, c.box()[1]);
  const device::MatmulShape shape{c.box()[0].count, c.box()[1].count,   depth.count,   a.layout(left),
                                  b.layout(right),  {c.box()[1].count}, c.is_written()};
  if (c.type() == ElementType::f64) {
    return tiles::submit_kernel<MultiplyDoubles>(
        queue, {shape.m, shape.n}, MultiplyDoubles::Settings{static_cast<int32_t>(shape.k), shape.accumulate},
        left.read<double>(shape.k), right.read<double>(shape.n), c.write<double>(shape.n));
  }
  tiles::submit_product(queue, "matmul", shape, left.read<std::byte>(), right.read<std::byte>(), c.write<std::byte>());
}

class ProductNode final : public Node {
 public:
  ProductNode(NodePtr a, NodePtr b, ElementType result) {
    shape = {a->shape[0], b->shape[1]};
    type = result;
    is_made_beforehand = true;
    grain = {shape[1] > 8192 ? 128 : 1, 1};  // A box should not span more tiles than stay in memory.
    inputs = {std::move(a), std::move(b)};
  }

  /// A square block of the result stays in memory while the factors stream past it, which moves the least data.
  /// Each tile sums in the same order whatever the block's size.
  void prepare(Evaluation& evaluation) const override {
    auto edge = static_cast<int64_t>((type == ElementType::f32 ? 2 : 1) * std::sqrt(evaluation.tile_elements()));
    // Larger tiles multiply faster, where three of them are still under a tenth of the factors.
    constexpr int64_t kEdgeThatFillsAGpu = 2048;
    const bool is_large_enough = evaluation.queue().device().gpu() && edge >= kEdgeThatFillsAGpu;
    if (type == ElementType::f32 && !is_large_enough &&
        element_count(inputs[0]->shape) + element_count(inputs[1]->shape) >= 128 * edge * edge)
      edge *= 2;
    // Each tile has a record outside the budget, so their number is held down, and thin factors get long tiles.
    constexpr int64_t kMostTiles = 16384;
    const int64_t inner = inputs[0]->shape[1];
    while (std::max({shape[0] * inner, inner * shape[1], shape[0] * shape[1]}) > kMostTiles * edge * edge) edge *= 2;
    const auto stretched = [&](int64_t length, int64_t beside) {
      return tiles::Tiling::balanced(length, edge * std::max<int64_t>(1, edge / beside));
    };
    const Shape tile{stretched(shape[0], std::max(inner, shape[1])).edge,
                     stretched(shape[1], std::max(inner, shape[0])).edge};
    const tiles::Tiling depth = stretched(inner, std::max(shape[0], shape[1]));
    TiledFactor a(evaluation, inputs[0], {tile[0], depth.edge}, type);
    TiledFactor b(evaluation, inputs[1], {depth.edge, tile[1]}, type);
    PieceGrid& c = evaluation.stored.try_emplace(this, evaluation.queue(), shape, tile, type).first->second;

    // n by n tiles of the result, n of one factor and one of the other, in three quarters of the room.
    const double tiles =
        0.75 * static_cast<double>(evaluation.room_bytes()) / static_cast<double>(edge * edge * size_of(type));
    const auto side = static_cast<int64_t>(std::clamp(std::sqrt(tiles) - 0.5, 1.0, 1e6));
    for_each_cell(whole_box(shape), {side * tile[0], side * tile[1]}, [&](const Box& block) {
      evaluation.queue().repeat(depth.count(), [&](int64_t k) {
        for_each_cell(block, tile, [&](const Box& box) { add_tile_product(a, b, depth[k], c.at(box)); });
      });
    });
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override { return evaluation.stored.at(this).get(box); }
};

}  // namespace

NodePtr product_node(NodePtr a, NodePtr b, ElementType type) {
  return std::make_shared<ProductNode>(std::move(a), std::move(b), float_or_double(type));
}

}  // namespace spillway::expression
