#include "engine/nn/dense/low_rank.h"

#include "engine/tiles/kernel_task.h"
#include "engine/tiles/operations.h"
#include "engine/tiles/products.h"

namespace spillway::nn {
namespace {

/// Adds `left` times `right`, or times its transpose, to `sum`.
void add_products(const char* name, const tiles::Matrix& left, const tiles::Matrix& right, bool transposed,
                  tiles::Matrix& sum) {
  sum.for_each_tile([&](tiles::TileIndex at) {
    for (int64_t inner = 0; inner < left.columns().count(); ++inner) {
      const tiles::TileIndex factor =
          transposed ? tiles::TileIndex{at.column, inner} : tiles::TileIndex{inner, at.column};
      tiles::add_product(name, {left, {at.row, inner}}, {right, factor, transposed}, sum, at);
    }
  });
}

void scale_tile(tiles::Matrix& matrix, tiles::TileIndex at, float scale) {
  tiles::submit_kernel<tiles::Scale>(matrix.queue(), matrix.extent(at), scale, matrix.update(at));
}

tiles::Matrix scaled_product(const char* name, const tiles::Matrix& left, const tiles::Matrix& right, bool transposed,
                             float scale) {
  tiles::Matrix product(left.queue(), left.rows(), transposed ? right.rows() : right.columns(), tiles::Storage::padded);
  add_products(name, left, right, transposed, product);
  product.for_each_tile([&](tiles::TileIndex at) { scale_tile(product, at, scale); });
  return product;
}

void add_factor_gradient(Tape& tape, const tiles::Matrix& dy, const tiles::Matrix& x, Parameter& factor) {
  factor.value.for_each_tile([&](tiles::TileIndex at) {
    for (int64_t band = 0; band < x.rows().count(); ++band)
      tiles::add_product("adapter: weight gradient", {dy, {band, at.row}, true}, {x, {band, at.column}},
                         factor.gradient, at);
    tape.contributed(factor, at);
  });
}

}  // namespace

Variable add_low_rank(Tape& tape, const Variable& x, const LowRank& change, Variable y) {
  const bool trains_down = tape.enlist(&change.down);
  const bool trains_up = tape.enlist(&change.up);
  const Variable narrow =
      Variable::constant(scaled_product("adapter", *x.value, change.down.value, true, change.scale));
  if (y.value->is_written()) add_products("adapter", *narrow.value, change.up.value, true, *y.value);
  if (!y.gradient && (trains_down || trains_up)) y.gradient = std::make_shared<tiles::Matrix>(y.value->like());
  if (!y.gradient) return y;
  tape.record([&tape, saved = x.keeping_value_if(trains_down), narrow, dy = y.gradient, change, trains_up] {
    const tiles::Matrix slopes = scaled_product("adapter: input gradient", *dy, change.up.value, false, change.scale);
    if (trains_up) add_factor_gradient(tape, *dy, *narrow.value, change.up);
    // This reads the weights, so it comes before the optimizer has their gradient.
    if (saved.gradient) add_products("adapter: input gradient", slopes, change.down.value, false, *saved.gradient);
    if (saved.value) add_factor_gradient(tape, slopes, *saved.value, change.down);
  });
  return y;
}

tiles::Matrix merge_low_rank(const LowRank& change, bool transposed, tiles::TileIndex at, device::Extent extent,
                             schedule::Operand<const float> weights) {
  tiles::Matrix merged(change.down.value.queue(), extent);
  for (int64_t inner = 0; inner < change.down.value.rows().count(); ++inner) {
    const tiles::Factor up{change.up.value, {transposed ? at.column : at.row, inner}, transposed};
    const tiles::Factor down{change.down.value, {inner, transposed ? at.row : at.column}, transposed};
    tiles::add_product("merge adapter", transposed ? down : up, transposed ? up : down, merged, {0, 0}, {},
                       device::Precision::f32);
  }
  scale_tile(merged, {0, 0}, change.scale);
  tiles::submit_kernel<tiles::AddTo>(merged.queue(), extent, device::NoSettings(), weights, merged.add_to({0, 0}));
  return merged;
}

}  // namespace spillway::nn
