#include "apps/jobs/compute/indexing.h"

#include "apps/jobs/compute/pending.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

expression::ViewAxis sliced(const Subscript& slice, size_t axis, int64_t length, int64_t& first) {
  const bool forwards = slice.step > 0;
  const auto bound = [&](int64_t place) {
    return std::clamp<int64_t>(place < 0 ? place + length : place, forwards ? 0 : -1, forwards ? length : length - 1);
  };
  first = bound(slice.start.value_or(forwards ? 0 : length));
  const int64_t reach = (bound(slice.stop.value_or(forwards ? length : -length - 1)) - first) * (forwards ? 1 : -1);
  if (reach <= 0) refuse("the slice selects nothing of axis {}, which has {} elements; widen it", axis, length);
  return {ceil_div(reach, std::abs(slice.step)), axis, slice.step};
}

}  // namespace

Labelled view_of(const Labelled& array, Shape corner, const std::vector<expression::ViewAxis>& axes) {
  Labelled result = array;
  labels::ArrayNotes& notes = result.notes;
  const auto from = collect(axes, &expression::ViewAxis::of);
  const auto is_intact = [&](size_t axis) {
    return axis < axes.size() && axes[axis].of == axis && axes[axis].step == 1 &&
           axes[axis].length == array.shape()[axis];
  };
  for (size_t axis = 0; axis < corner.size(); ++axis) {
    const auto* const kept = find_by(axes, std::optional(axis), &expression::ViewAxis::of);
    if (!kept) {
      notes.fix(axis, corner[axis]);
    } else if (kept->step != 1 || kept->length != array.shape()[axis]) {
      notes.pick(axis, {corner[axis], kept->length, kept->step});
    }
  }
  notes.arrange(from);
  if (!is_intact(0)) notes.shards.clear();
  if (axes.size() != 2 || !is_intact(1)) notes.columns.clear();
  result.node = expression::view_node(array.node, std::move(corner), axes);
  return result;
}

Labelled subscript(const Labelled& array, std::vector<Subscript> subscripts) {
  using Kind = Subscript::Kind;
  const Shape& shape = finished(array).shape();
  const size_t used = std::ranges::count_if(subscripts, [](const Subscript& one) { return one.kind <= Kind::slice; });
  if (used > shape.size()) refuse("there are {} indices for the shape {}; give fewer", used, format_shape(shape));
  auto gap = std::ranges::find_if(subscripts, [](const Subscript& one) { return one.kind == Kind::ellipsis; });
  subscripts.insert(gap == subscripts.end() ? gap : subscripts.erase(gap), shape.size() - used, Subscript());

  Shape corner;
  std::vector<expression::ViewAxis> axes;
  for (const Subscript& one : subscripts) {
    const size_t axis = corner.size();
    if (one.kind == Kind::ellipsis) refuse("an index may have only one '...'");
    if (one.kind == Kind::new_axis) axes.push_back({1});
    if (one.kind == Kind::slice) axes.push_back(sliced(one, axis, shape[axis], corner.emplace_back()));
    if (one.kind != Kind::index) continue;
    const int64_t index = one.start.value_or(0);
    if (index < -shape[axis] || index >= shape[axis])
      refuse("the index {} is outside axis {}; give one from 0 to {}", index, axis, shape[axis] - 1);
    corner.push_back(index < 0 ? index + shape[axis] : index);
  }
  return view_of(array, std::move(corner), axes);
}

Labelled transpose(const Labelled& array, const std::vector<size_t>& order) {
  const auto axes = collect(order, [&](size_t axis) { return expression::ViewAxis{array.shape()[axis], axis}; });
  Labelled result = view_of(array, Shape(order.size()), axes);
  result.is_transposed = true;
  return result;
}

Labelled pick(const Labelled& array, size_t axis, const Picks& picks) {
  Labelled result = array;
  result.node = expression::pick_node(array.node, axis, picks);
  result.notes.pick(axis, picks);
  if (axis == 0) result.notes.shards.clear();
  if (axis == 1) result.notes.columns.clear();
  return result;
}

Labelled unlabelled(const Labelled& array) {
  Labelled result{finished(array).node, {}, array.is_literal, array.is_boolean, false, array.constant};
  result.notes.axes.resize(array.shape().size());
  result.notes.whole_type = array.notes.whole_type;
  return result;
}

}  // namespace spillway::jobs
