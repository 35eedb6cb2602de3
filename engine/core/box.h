#pragma once

#include <compare>

#include "engine/core/shape.h"
#include "engine/core/units.h"

namespace spillway {

/// A part of an array: a range of each axis.
using Box = std::vector<Range>;

inline Box whole_box(const Shape& shape) {
  Box box;
  for (const int64_t length : shape) box.push_back({0, length});
  return box;
}

inline Shape shape_of(const Box& box) {
  Shape shape;
  for (const Range& range : box) shape.push_back(range.count);
  return shape;
}

inline int64_t volume_of(const Box& box) {
  int64_t volume = 1;
  for (const Range& range : box) volume *= std::max<int64_t>(0, range.count);
  return volume;
}

inline Box overlap_of(Box box, const Box& other) {
  for (size_t axis = 0; axis < box.size(); ++axis) box[axis] = box[axis].overlap(other[axis]);
  return box;
}

/// The smallest box that holds both.
inline Box hull_of(Box box, const Box& other) {
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t first = std::min(box[axis].first, other[axis].first);
    box[axis] = {first, std::max(box[axis].end(), other[axis].end()) - first};
  }
  return box;
}

/// The cells of a grid over the array that `box` reaches into, counted in cells.
inline Box cells_under(Box box, const Shape& cell) {
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t first = box[axis].first / cell[axis];
    box[axis] = {first, ceil_div(box[axis].end(), cell[axis]) - first};
  }
  return box;
}

/// The whole cell that has this number among `cells`, in C order.
inline Box cell_number(Box cells, const Shape& cell, int64_t number) {
  for (size_t axis = cells.size(); axis-- > 0;) {
    const Range range = cells[axis];
    cells[axis] = {(range.first + number % range.count) * cell[axis], cell[axis]};
    number /= range.count;
  }
  return cells;
}

/// Multiplies `cell` from its last axis on, until it has about `elements` or covers `shape`.
inline Shape grown_cell(Shape cell, const Shape& shape, int64_t elements) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t factor = std::max<int64_t>(1, elements / element_count(cell));
    cell[axis] = std::max<int64_t>(1, std::min(shape[axis], cell[axis] * factor));
  }
  return cell;
}

/// In C order, and in elements.
inline Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// Lays a grid of `cell` over the array, and calls `visitor(part)` in C order for each cell's part of `box`.
template <class Visitor>
void for_each_cell(const Box& box, const Shape& cell, Visitor visitor) {
  if (volume_of(box) <= 0) return;
  Box part = box;
  const auto begin_at = [&](size_t axis, int64_t first) {
    part[axis] = box[axis].overlap({first, cell[axis] - first % cell[axis]});
  };
  for (size_t axis = 0; axis < box.size(); ++axis) begin_at(axis, box[axis].first);
  while (true) {
    visitor(part);
    size_t axis = box.size();
    for (; axis > 0 && part[axis - 1].end() == box[axis - 1].end(); --axis) begin_at(axis - 1, box[axis - 1].first);
    if (axis == 0) return;
    begin_at(axis - 1, part[axis - 1].end());
  }
}

/// Calls `visitor(offset, count)` in order for each unbroken run that `box` has in an array of these strides.
template <class Visitor>
void for_each_run(const Box& box, const Shape& strides, Visitor visitor) {
  Shape cell(box.size(), 1);
  int64_t run = 1;
  for (size_t axis = box.size(); axis > 0 && strides[axis - 1] == run; --axis) {
    cell[axis - 1] = box[axis - 1].end();
    run *= box[axis - 1].count;
  }
  for_each_cell(box, cell, [&](const Box& part) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < part.size(); ++axis) offset += part[axis].first * strides[axis];
    visitor(offset, run);
  });
}

}  // namespace spillway
