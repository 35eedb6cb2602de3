#pragma once

#include "engine/expression/node.h"

namespace spillway::jobs {

/// Calls `body` with all members of each box of a sampled field, in double and on one of the ranks. The boxes have
/// whole lines, and do not depend on the slabs.
inline void for_each_member_box(expression::Evaluation& evaluation, expression::PieceGrid& members,
                                const std::function<void(const expression::Piece&)>& body) {
  const Shape& shape = members.shape();
  Shape cell(shape.size(), 1);
  cell.front() = shape.front();
  cell.back() = shape.back();
  cell = grown_cell(cell, shape, evaluation.tile_elements());
  expression::repeat_for_cells(evaluation.queue(), whole_box(shape), cell, [&](const Box& box) {
    evaluation.queue().on_rank(expression::diagonal_of(box, cell),
                               [&] { body(members.get(box).as(ElementType::f64)); });
  });
}

}  // namespace spillway::jobs
