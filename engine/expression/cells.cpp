// The boxes in which a node is evaluated. They follow from shapes, layouts and the tile, and never from a budget.
#include "engine/core/lists.h"
#include "engine/expression/node.h"

namespace spillway::expression {
namespace {

/// Multiplies `cell` along `order` until it has runs of `run` elements, or would have more than `most` in all.
Shape with_runs(Shape cell, const Shape& shape, const AxisOrder& order, int64_t run, int64_t most) {
  for (const size_t axis : order) {
    const int64_t factor = std::clamp<int64_t>(most / element_count(cell), 1, ceil_div(run, cell[axis]));
    cell[axis] = std::min(shape[axis], cell[axis] * factor);
    if (cell[axis] < shape[axis]) break;
    run = ceil_div(run, cell[axis]);
  }
  return cell;
}

int64_t run_of(const Shape& cell, const Shape& shape, const AxisOrder& order) {
  int64_t run = 1;
  for (const size_t axis : order) {
    run *= cell[axis];
    if (cell[axis] < shape[axis]) break;
  }
  return run;
}

/// Grows `cell` to about `elements`, with runs that are equally long in all of `orders`.
Shape with_long_runs(Shape cell, const Shape& shape, const std::vector<AxisOrder>& orders, int64_t elements) {
  while (orders.size() > 1) {
    const auto run = [&](const AxisOrder& order) { return run_of(cell, shape, order); };
    const AxisOrder& worst = *std::ranges::min_element(orders, {}, run);
    Shape larger = with_runs(cell, shape, worst, 2 * run(worst), elements);
    if (larger == cell) break;
    cell = std::move(larger);
  }
  for (const size_t axis : orders.empty() ? AxisOrder() : orders[0])
    cell[axis] = std::min(shape[axis], cell[axis] * std::max<int64_t>(1, elements / element_count(cell)));
  return grown_cell(cell, shape, elements);
}

/// A multiple of `unit` that holds `least`, and is made of whole grains unless it would then be too large.
Shape in_grains(const Shape& shape, Shape cell, const Shape& least, const Shape& unit, int64_t tile_elements) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    cell[axis] = std::max<int64_t>(1, std::min(round_up(least[axis], round_up(cell[axis], unit[axis])), shape[axis]));
  if (element_count(cell) <= Evaluation::most_elements(tile_elements)) return cell;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    while (element_count(cell) > 2 * tile_elements && cell[axis] > least[axis])
      cell[axis] = std::max(least[axis], ceil_div(cell[axis], unit[axis]) / 2 * unit[axis]);
  }
  return cell;
}

}  // namespace

AxisOrder c_order(const Shape& shape) {
  AxisOrder order;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] > 1) order.push_back(axis);
  }
  return order;
}

Shape Evaluation::cell_for(const Node& node, const Shape& shape, const Shape& grain) const {
  const Shape one(shape.size(), 1);
  return with_long_runs(in_grains(shape, grain, one, one, tile_elements_), shape, node.orders, tile_elements_);
}

Shape Evaluation::cell_to_write(const Node& node, const Shape& unit, size_t element_bytes) const {
  // Short reads can be gathered or cached and short writes cannot, so the runs of the result come first. Those of the
  // sources need only use the whole of a few cache lines.
  constexpr int64_t kWrittenRunBytes = 16 * kKiB;
  constexpr int64_t kReadRun = 48;
  const Shape& shape = node.shape;
  const Shape step = unit.empty() ? Shape(shape.size(), 1) : unit;
  Shape least = step;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    least[axis] = std::max<int64_t>(1, std::min(step[axis], shape[axis]));
  std::vector<AxisOrder> orders = node.orders;
  if (unit.empty()) {
    const int64_t run = std::min<int64_t>(kWrittenRunBytes / element_bytes, ceil_div<int64_t>(tile_elements_, 4));
    least = with_runs(least, shape, c_order(shape), run, tile_elements_);
    if (!contains(orders, c_order(shape))) orders.insert(orders.begin(), c_order(shape));
  }
  if (orders.size() > 1 || !unit.empty()) {
    for (const AxisOrder& order : node.orders) least = with_runs(least, shape, order, kReadRun, 2 * tile_elements_);
  }
  return with_long_runs(in_grains(shape, node.grain, least, step, tile_elements_), shape, orders, tile_elements_);
}

}  // namespace spillway::expression
