// Nodes that only take the values of another in a new order.
#include <numeric>

#include "engine/core/lists.h"
#include "engine/expression/operations.h"

namespace spillway::expression {
namespace {

class ViewNode final : public Node {
 public:
  ViewNode(NodePtr base, Shape corner, std::vector<ViewAxis> axes)
      : corner_(std::move(corner)), axes_(std::move(axes)) {
    type = base->type;
    for (const ViewAxis& axis : axes_) {
      shape.push_back(axis.length);
      grain.push_back(axis.of ? ceil_div(base->grain[*axis.of], std::abs(axis.step)) : 1);
    }
    inputs = {std::move(base)};
    // What is broadcast is small beside the other operands, so their layouts decide.
    if (std::ranges::all_of(axes_, [](const ViewAxis& axis) { return axis.of || axis.length == 1; })) follow_layout();
  }

  /// A view of this one, as one view of its base.
  NodePtr viewed(const Shape& corner, std::vector<ViewAxis> axes) const {
    Shape start = corner_;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (axes_[axis].of) start[*axes_[axis].of] += corner[axis] * axes_[axis].step;
    }
    for (ViewAxis& axis : axes) {
      if (axis.of) axis = {axis.length, axes_[*axis.of].of, axis.length > 1 ? axis.step * axes_[*axis.of].step : 1};
    }
    return view_node(inputs[0], std::move(start), std::move(axes));
  }

  std::optional<double> constant() const override { return inputs[0]->constant(); }

  NodePtr transpose_of() const override {
    const auto is_whole = [&](size_t axis) {
      return axes_[axis].of == 1 - axis && axes_[axis].step == 1 && shape[axis] == inputs[0]->shape[1 - axis];
    };
    return axes_.size() == 2 && corner_.size() == 2 && is_whole(0) && is_whole(1) ? inputs[0] : nullptr;
  }

  NodePtr in_stored_order(std::vector<size_t>& order) const override {
    if (!std::ranges::all_of(axes_, [](const ViewAxis& axis) { return axis.of.has_value(); })) return nullptr;
    order.resize(axes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t axis) { return axes_[axis].of; });
    if (std::ranges::is_sorted(order)) return nullptr;
    return view_node(inputs[0], corner_, collect(order, [&](size_t axis) { return axes_[axis]; }));
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    // Along an axis that only repeats values, box after box is the same.
    Box source = box;
    bool repeats = false;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      if (axes_[axis].of) continue;
      source[axis].first = 0;
      repeats |= box[axis].count < shape[axis];
    }
    if (!repeats) return gather(evaluation, box);
    auto last = evaluation.last_made.find(this);
    if (last == evaluation.last_made.end() || last->second.box() != source)
      last = evaluation.last_made.insert_or_assign(this, gather(evaluation, source)).first;
    return last->second.moved_to(box);
  }

 private:
  std::optional<size_t> axis_along(std::optional<size_t> base_axis) const {
    const auto found = std::ranges::find(axes_, base_axis, &ViewAxis::of);
    return base_axis && found != axes_.end() ? std::optional<size_t>(found - axes_.begin()) : std::nullopt;
  }

  void follow_layout() {
    file_axis = axis_along(inputs[0]->file_axis);
    for (const AxisOrder& stored : inputs[0]->orders) {
      AxisOrder order;
      for (const size_t base_axis : stored) {
        if (const std::optional<size_t> axis = axis_along(base_axis)) order.push_back(*axis);
      }
      add_order(std::move(order));
    }
  }

  /// A step of more than this along an axis of the base passes over values that need not be read.
  int64_t longest_dense_step(size_t base_axis) const {
    constexpr int64_t kShortestRun = 512;
    const Node& base = *inputs[0];
    const bool is_fastest =
        std::ranges::any_of(base.orders, [&](const AxisOrder& order) { return order[0] == base_axis; });
    return is_fastest && element_count(base.grain) == 1 ? kShortestRun : base.grain[base_axis];
  }

  /// A box with steps covers more of the base than its size, so it is made in parts. Where a step passes over whole
  /// chunks or long runs of a file, each place is a part, and those are not read.
  Shape parts_of(const Box& box) const {
    constexpr int64_t kLeastSlice = 2048;
    Shape cell;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const int64_t step = std::abs(axes_[axis].step);
      const bool skips = axes_[axis].of && step > longest_dense_step(*axes_[axis].of) &&
                         volume_of(box) / box[axis].count * step >= 2 * kLeastSlice;
      cell.push_back(step == 1 ? box[axis].end() : (skips ? 1 : ceil_div(box[axis].count, step)));
    }
    return cell;
  }

  Piece gather(Evaluation& evaluation, const Box& box) const {
    std::optional<Piece> result;
    for_each_cell(box, parts_of(box), [&](const Box& part) {
      Box corner = collect(corner_, [](int64_t index) { return Range{index, 1}; });
      Box covered = corner;
      for (size_t axis = 0; axis < part.size(); ++axis) {
        const ViewAxis& view = axes_[axis];
        if (!view.of) continue;
        const int64_t first = corner[*view.of].first += part[axis].first * view.step;
        const int64_t reach = (part[axis].count - 1) * view.step;
        covered[*view.of] = {std::min(first, first + reach), std::abs(reach) + 1};
      }
      const Piece base = evaluation.input(*inputs[0], covered);
      const Placing in_base = base.placing(corner);
      Placing source{in_base.first, {}};
      for (const ViewAxis& view : axes_) source.steps.push_back(view.of ? in_base.steps[*view.of] * view.step : 0);
      if (part == box && base.elements() == volume_of(box) && is_c_order(box, source.steps))
        return static_cast<void>(result = base.moved_to(box));
      if (!result) result.emplace(evaluation.queue(), box, base.type());
      result->copy(part, base, source);
    });
    return result.value();
  }

  static bool is_c_order(const Box& box, const Shape& steps) {
    const Shape strides = strides_of(shape_of(box));
    for (size_t axis = 0; axis < box.size(); ++axis) {
      if (box[axis].count > 1 && steps[axis] != strides[axis]) return false;
    }
    return true;
  }

  Shape corner_;
  std::vector<ViewAxis> axes_;
};

class PickNode final : public Node {
 public:
  PickNode(NodePtr base, size_t axis, Picks picks) : axis_(axis), picks_(std::move(picks)) {
    type = base->type;
    follow({std::move(base)});
    shape[axis] = picks_.size();
  }

  Piece evaluate(Evaluation& evaluation, const Box& box) const override {
    const Range wanted = box[axis_];
    std::vector<Picks::Run> runs;
    for (auto run = picks_.run_of(wanted.first); run != picks_.runs().end() && run->at < wanted.end(); ++run) {
      const Range part = wanted.overlap({run->at, run->count});
      const int64_t first = run->first + (part.first - run->at) * run->step;
      const int64_t together = std::abs(run->step) <= 2 ? part.count : 1;
      for (int64_t done = 0; done < part.count; done += together)
        runs.push_back({part.first + done, first + done * run->step, together, run->step});
    }
    const auto cover = [&](const Picks::Run& run) {
      Box covered = box;
      const int64_t reach = (run.count - 1) * run.step;
      covered[axis_] = {std::min(run.first, run.first + reach), std::abs(reach) + 1};
      return covered;
    };
    // Places that are only shuffled among themselves are read together.
    Box all = cover(runs[0]);
    for (const Picks::Run& run : runs) all = hull_of(all, cover(run));
    const bool is_dense = all[axis_].count <= 2 * wanted.count;
    std::optional<Piece> result;
    for (const Picks::Run& run : runs) {
      const Piece base = evaluation.input(*inputs[0], is_dense ? all : cover(run));
      Box part = box;
      part[axis_] = {run.first, 1};
      Placing source = base.placing(part);
      source.steps[axis_] *= run.step;
      part[axis_] = {run.at, run.count};
      if (!result) result.emplace(evaluation.queue(), box, base.type());
      result->copy(part, base, source);
    }
    return result.value();
  }

 private:
  size_t axis_;
  Picks picks_;
};

}  // namespace

NodePtr view_node(NodePtr base, Shape corner, std::vector<ViewAxis> axes) {
  bool is_same = axes.size() == corner.size();
  for (size_t axis = 0; axis < axes.size(); ++axis)
    is_same = is_same && axes[axis].of == axis && axes[axis].step == 1 && axes[axis].length == base->shape[axis];
  if (is_same) return base;
  if (const auto* const view = dynamic_cast<const ViewNode*>(base.get())) return view->viewed(corner, std::move(axes));
  return std::make_shared<ViewNode>(std::move(base), std::move(corner), std::move(axes));
}

NodePtr transposed_node(const NodePtr& base, const std::vector<size_t>& order) {
  return view_node(base, Shape(order.size()), collect(order, [&](size_t axis) {
                     return ViewAxis{base->shape[axis], axis};
                   }));
}

NodePtr pick_node(NodePtr base, size_t axis, Picks picks) {
  if (picks.runs().size() > 1 || picks.runs()[0].step == 0)
    return std::make_shared<PickNode>(std::move(base), axis, std::move(picks));
  std::vector<ViewAxis> axes;
  for (const int64_t length : base->shape) axes.push_back({length, axes.size()});
  axes[axis] = {picks.size(), axis, picks.size() > 1 ? picks.runs()[0].step : 1};
  Shape corner(axes.size());
  corner[axis] = picks[0];
  return view_node(std::move(base), std::move(corner), std::move(axes));
}

}  // namespace spillway::expression
