// Nodes that put several arrays, or several axes, into one.
#include "engine/core/lists.h"
#include "engine/expression/series.h"

namespace spillway::expression {
namespace {

class JoinedNode final : public Node {
 public:
  JoinedNode(std::vector<NodePtr> parts, size_t axis, ElementType result) : axis_(axis) {
    follow(std::move(parts));
    type = result;
    shape[axis] = 0;
    ends_ = collect(inputs, [&](const NodePtr& part) { return shape[axis] += part->shape[axis]; });
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    std::vector<Piece> pieces;
    auto number = static_cast<size_t>(std::ranges::upper_bound(ends_, box[axis_].first) - ends_.begin());
    for (int64_t done = box[axis_].first; done < box[axis_].end(); done = ends_[number++]) {
      Box part = box;
      part[axis_] = box[axis_].overlap({done, ends_[number] - done});
      Box own = part;
      own[axis_].first -= ends_[number] - inputs[number]->shape[axis_];
      pieces.push_back(evaluation.input(*inputs[number], own).moved_to(part));
    }
    const ElementType common = is_wide_integer(type) ? type : ElementType::f64;
    if (pieces.size() == 1) return pieces[0].as(common);
    Piece result(evaluation.queue(), box, common);
    for (const Piece& piece : pieces) result.copy_overlap(common == ElementType::f64 ? piece : piece.as(common));
    return result;
  }

 private:
  size_t axis_;
  Shape ends_;
};

class FlattenedNode final : public Node {
 public:
  FlattenedNode(NodePtr base, size_t count) : last_(base->shape.size() - count) {
    const Shape strides = strides_of(base->shape);
    type = base->type;
    shape.assign(base->shape.begin(), base->shape.begin() + static_cast<int64_t>(last_));
    grain.assign(base->grain.begin(), base->grain.begin() + static_cast<int64_t>(last_));
    shape.push_back(base->shape[last_] * strides[last_]);
    grain.push_back(1);
    for (size_t axis = strides.size(); axis-- > last_;) {
      if (base->grain[axis] > 1) grain.back() = base->grain[axis] * strides[axis];
    }
    if (base->file_axis) file_axis = std::min(*base->file_axis, last_);
    for (const AxisOrder& stored : base->orders) {
      AxisOrder order;
      for (const size_t axis : stored) {
        if (!contains(order, std::min(axis, last_))) order.push_back(std::min(axis, last_));
      }
      add_order(std::move(order));
    }
    inputs = {std::move(base)};
  }

  /// A range of the flat axis is a few boxes of the base: parts of rows, whole rows, and so on.
  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    const Shape& lengths = inputs[0]->shape;
    const Shape strides = strides_of(lengths);
    std::optional<Piece> result;
    for (Box part = box; part[last_].first < box[last_].end(); part[last_].first = part[last_].end()) {
      const int64_t first = part[last_].first;
      const int64_t left = box[last_].end() - first;
      Box covered(box.begin(), box.end() - 1);
      part[last_].count = 0;
      for (size_t axis = last_; axis < lengths.size(); ++axis) {
        const int64_t place = first / strides[axis] % lengths[axis];
        const int64_t whole = first % strides[axis] == 0 ? std::min(left / strides[axis], lengths[axis] - place) : 0;
        covered.push_back(part[last_].count > 0 ? Range{0, lengths[axis]} : Range{place, std::max<int64_t>(whole, 1)});
        if (part[last_].count == 0) part[last_].count = whole * strides[axis];
      }
      Piece piece = evaluation.input(*inputs[0], covered).moved_to(part);
      if (part == box) return piece;
      if (!result) result.emplace(evaluation.queue(), box, piece.type());
      result->copy_overlap(piece);
    }
    return result.value();
  }

 private:
  size_t last_;
};

}  // namespace

NodePtr with_axis_moved(const NodePtr& base, size_t from, size_t to) {
  std::vector<size_t> order(base->shape.size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + static_cast<int64_t>(from));
  order.insert(order.begin() + static_cast<int64_t>(to), from);
  return transposed_node(base, order);
}

NodePtr joined_node(std::vector<NodePtr> parts, size_t axis, ElementType type) {
  return std::make_shared<JoinedNode>(std::move(parts), axis, type);
}

NodePtr flattened_node(NodePtr base, size_t count) {
  return count == 1 ? base : std::make_shared<FlattenedNode>(std::move(base), count);
}

}  // namespace spillway::expression
