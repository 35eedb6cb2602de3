#include "engine/expression/operations.h"
#include "engine/expression/product_result.h"
#include "engine/expression/tiled_factor.h"
#include "engine/tiles/products.h"

namespace spillway::expression {
namespace {

void add_tile_product(TiledFactor& a, TiledFactor& b, Range depth, Piece& c) {
  schedule::TaskQueue& queue = c.queue();
  const Piece& left = a.at({c.box()[0], depth});
  const Piece& right = b.at({depth, c.box()[1]});
  const device::MatmulShape shape{c.box()[0].count, c.box()[1].count, depth.count,
                                  a.layout(left),   b.layout(right),  {c.box()[1].count, 0, false, c.type()},
                                  c.is_written()};
  tiles::submit_product(queue, "matmul", shape, left.read<std::byte>(), right.read<std::byte>(), c.write<std::byte>());
}

class ProductNode final : public Node {
 public:
  ProductNode(NodePtr a, NodePtr b, ElementType result) {
    shape = {a->shape[0], b->shape[1]};
    type = result;
    is_made_beforehand = is_made_in_rows = true;
    grain = {shape[1] > 8192 ? 128 : 1, 1};  // A box should not span more tiles than stay in memory.
    inputs = {std::move(a), std::move(b)};
  }

  void prepare(Evaluation& evaluation) const override { multiply(evaluation, nullptr); }
  void stream_rows(Evaluation& evaluation, const RowTaker& taker) const override {
    multiply(evaluation, &taker);
    evaluation.stored.erase(this);
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override { return evaluation.stored.at(this).get(box); }
  /// No kernel of a chain follows, so a host task can gather it.
  Piece evaluate_as(Evaluation& evaluation, const Box& box, ElementType wanted) const override {
    return evaluation.stored.at(this).get(box, wanted == type ? Copier::host : Copier::kernel).as(wanted);
  }

 private:
  /// The factors are read when they are first needed, and let go after their last use. Each tile sums in the same order
  /// whatever the block's size.
  void multiply(Evaluation& evaluation, const RowTaker* taker) const {
    const ProductCut cut(evaluation, shape, inputs[0]->shape[1], type);
    TiledFactor a(evaluation, inputs[0], {cut.tile[0], cut.depth.edge}, type, cut.tiles_in_band);
    TiledFactor b(evaluation, inputs[1], {cut.depth.edge, cut.tile[1]}, type, cut.tiles_in_band);
    ProductResult c(evaluation, *this, cut, taker);
    const auto add_step = [&](const Box& block, int64_t k) {
      const Range rows = block[0];
      const Range columns = block[1];
      const Range depth = cut.depth[k];
      if (columns.first == 0 && (rows.first == 0 || !cut.is_roomy)) a.fill_bands_from({rows, depth});
      if (rows.first == 0) b.fill_bands_from({depth, columns});
      for_each_cell(block, cut.tile, [&](const Box& tile) {
        evaluation.queue().on_rank(diagonal_of(tile, cut.tile), [&] { add_tile_product(a, b, depth, c.sum_at(tile)); });
      });
      // With room for it, the next row is read a whole row of products ahead.
      if (cut.is_roomy) a.fill_bands_from({Range{rows.end(), cut.block[0]}.overlap({0, shape[0]}), depth});
      if (columns.end() == shape[1]) a.release({rows, depth});
      if (rows.end() == shape[0]) b.release({depth, columns});
      c.after_step(block, k);
    };
    for_each_cell(whole_box(shape), cut.block, [&](const Box& block) {
      evaluation.queue().repeat(cut.depth.count(), [&](int64_t k) { add_step(block, k); });
      c.after_block(block);
    });
  }
};

}  // namespace

NodePtr product_node(NodePtr a, NodePtr b, ElementType type) {
  return std::make_shared<ProductNode>(std::move(a), std::move(b), float_or_double(type));
}

}  // namespace spillway::expression
