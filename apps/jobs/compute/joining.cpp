#include "apps/jobs/compute/joining.h"

#include <numeric>

#include "apps/jobs/compute/alignment.h"
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/promotion.h"
#include "apps/jobs/compute/unit_rules.h"
#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using labels::Coordinate;

void convert_to_first_units(std::vector<Labelled>& arrays) {
  for (Labelled& array : arrays) {
    std::vector<Labelled> pair{arrays[0], array};
    match_units(expression::Operator::maximum, pair);
    array = pair[1];
  }
}

/// The first's labels, with the attributes that all share, on the values of them all.
Labelled joined(const std::vector<Labelled>& arrays, size_t axis) {
  Labelled result = arrays[0];
  const bool are_alike =
      std::ranges::all_of(arrays, [&](const Labelled& one) { return one.node->type == result.node->type; });
  result.node = expression::joined_node(collect(arrays, &Labelled::node), axis,
                                        are_alike ? result.node->type : arithmetic_type(arrays));
  result.is_boolean = std::ranges::all_of(arrays, &Labelled::is_boolean);
  result.is_literal = false;
  result.constant.reset();
  result.notes.shards.clear();
  if (axis != 0) result.notes.columns.clear();
  const std::string units = result.units();
  for (const Labelled& one : arrays) {
    result.notes.attributes.drop_conflicts(one.notes.attributes, false);
    if (one.notes.whole_type != result.notes.whole_type) result.notes.whole_type.reset();
  }
  result.notes.attributes.set_text("units", units);
  return result;
}

labels::Conversion conversion_to(const Coordinate& first, const Coordinate& own) {
  if (own.units() == first.units() && labels::have_same_calendar(own.attributes, first.attributes)) return {};
  if (const auto change = labels::conversion_between(own.attributes, first.attributes)) return *change;
  refuse("the arrays have '{}' in units or on calendars that cannot be converted; join like with like", first.name);
}

/// Nothing unless every array has a coordinate like `first`. Their values, which are along one axis or single, follow
/// each other in its units.
std::optional<Coordinate> joined_coordinate(const std::vector<Labelled>& arrays, Coordinate first, size_t axis) {
  std::vector<labels::Values> values;
  std::vector<labels::Values> bounds;
  bool are_alike = true;
  for (const Labelled& array : arrays) {
    const Coordinate* own = array.notes.find(first.name);
    if (!own && first.axes.size() == 1 && arrays[0].notes.own_coordinate(axis) == arrays[0].notes.find(first.name))
      own = array.notes.own_coordinate(axis);
    if (!own || own->axes != first.axes || first.axes.size() > 1 || own->values.is_text() != first.values.is_text())
      return std::nullopt;
    const labels::Conversion change = conversion_to(first, *own);
    are_alike = are_alike && change.is_identity() && own->values.type == first.values.type;
    const auto converted = [&](labels::Values some) {
      if (first.axes.empty()) some.shape.insert(some.shape.begin(), 1);
      return change.is_identity() ? some : some.changed(ElementType::f64, change);
    };
    values.push_back(converted(own->values));
    if (own->bounds && first.bounds) bounds.push_back(converted(own->bounds->values));
  }
  const ElementType type = are_alike ? first.values.type : ElementType::f64;
  first.values = labels::Values::joined(values, 0, type);
  if (bounds.size() < arrays.size()) first.bounds.reset();
  if (first.bounds) first.bounds->values = labels::Values::joined(bounds, 0, are_alike ? bounds[0].type : type);
  first.attributes.erase({"actual_range"});
  first.axes = {axis};
  return first;
}

/// With its axes in the order of those of `model` that have the same names.
Labelled turned_like(const Labelled& model, const Labelled& array) {
  std::vector<size_t> order;
  for (const labels::Axis& axis : model.notes.axes) {
    const std::optional<size_t> own = axis.name.empty() ? std::nullopt : array.notes.find_axis(axis.name);
    if (!own || contains(order, *own)) return array;
    order.push_back(*own);
  }
  return order.size() != array.shape().size() || std::ranges::is_sorted(order) ? array : transpose(array, order);
}

Labelled concat(const Arguments& in, Reducer& /*reducer*/) {
  const io::Json& axis = in["axis"];
  if (axis.is_string() && !in.arrays[0].notes.find_axis(axis.get<std::string>()))
    return stack_on_new_axis(in.arrays, axis, 0);
  return concatenate(in.arrays, find_axis(in.arrays[0], axis.is_null() ? io::Json(0) : axis));
}

/// xarray's `stack`. The coordinates of the old axes lie along the new one, which comes last.
Labelled stack_axes(const Labelled& array, const std::string& name, const std::vector<size_t>& stacked) {
  if (stacked.empty() || array.notes.find(name) || contains(array.notes.axis_names(), name))
    refuse("stack needs a new name and the axes that it stands for, as in stack(point=(lat, lon))");
  std::vector<size_t> order(array.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t axis) { return contains(stacked, axis); });
  const size_t last = order.size();
  order.insert(order.end(), stacked.begin(), stacked.end());
  Labelled result = transpose(array, order);
  const Shape lengths = result.shape();
  result.is_transposed = array.is_transposed;
  result.node = expression::flattened_node(result.node, stacked.size());
  std::vector<Coordinate> kept;
  for (const Coordinate& old : result.notes.coordinates) {
    const auto count = std::ranges::count_if(old.axes, [&](size_t axis) { return axis >= last; });
    if (count == 0) kept.push_back(old);
    if (count == 0 || count < std::ssize(old.axes)) continue;
    const auto index_of = [old, lengths, last](int64_t place) {
      Shape position(lengths.size());
      for (size_t axis = lengths.size(); axis-- > last; place /= lengths[axis]) position[axis] = place % lengths[axis];
      return old.index_at(position);
    };
    const labels::Values::Numbers numbers = [=](int64_t place) { return old.values[index_of(place)]; };
    const labels::Values::Texts texts = [=](int64_t place) { return old.values.text(index_of(place)); };
    const bool is_text = old.values.is_text();
    kept.push_back({old.name,
                    {last},
                    {{result.shape()[last]}, old.values.type, is_text ? nullptr : numbers, is_text ? texts : nullptr},
                    old.attributes,
                    std::nullopt,
                    old.kind});
    kept.back().attributes.erase({"bounds", "axis"});
  }
  result.notes.coordinates = std::move(kept);
  result.notes.axes.resize(last + 1);
  result.notes.axes[last] = new_axis(name, result.notes.axes[last]);
  result.notes.columns.clear();
  result.notes.shards.clear();
  return result;
}

/// NumPy's for a list of arrays, and xarray's for names.
Labelled stack(const Arguments& in, Reducer& /*reducer*/) {
  if (in.by_axis.empty()) {
    const int64_t places = std::ssize(in.arrays[0].shape()) + 1;
    const int64_t place = in["axis"].is_null() ? 0 : whole_of(in["axis"], "axis");
    if (place < -places || place >= places) refuse("the new axis cannot be number {}; give 0 to {}", place, places - 1);
    return stack_on_new_axis(in.arrays, "", (place + places) % places);
  }
  if (in.arrays.size() > 1) refuse("to join arrays along a new axis with a name, use concat");
  Labelled result = in.arrays[0];
  for (const auto& entry : in.by_axis.items())
    result = stack_axes(result, entry.key(), find_axes(result, entry.value()));
  return result;
}

Labelled dataset(const Arguments& in, Reducer& /*reducer*/) {
  if (!in["names"].is_array() || in["names"].size() != in.arrays.size()) refuse("each array needs a name");
  std::vector<std::pair<std::string, Labelled>> members;
  members.reserve(in.arrays.size());
  for (size_t index = 0; index < in.arrays.size(); ++index)
    members.emplace_back(text_of(in["names"][index], "a name"), in.arrays[index]);
  return several(std::move(members));
}

const Registered<ArrayFunction> concat_function({"concat", ArrayFunction::kList, concat, {"axis"}});
const Registered<ArrayFunction> concatenate_function({"concatenate", ArrayFunction::kList, concat, {"axis"}});
const Registered<ArrayFunction> stack_function({"stack", ArrayFunction::kList, stack, {"axis"}, true});
const Registered<ArrayFunction> dataset_function({"dataset", ArrayFunction::kList, dataset, {"names"}});

}  // namespace

Labelled stack_on_new_axis(std::vector<Labelled> arrays, const std::string& name, size_t place) {
  convert_to_first_units(arrays);
  const std::vector<Labelled> given = arrays;
  const labels::ArrayNotes shared = align(arrays);
  std::vector<expression::ViewAxis> axes;
  for (const int64_t length : arrays[0].shape()) axes.push_back({length, axes.size()});
  axes.insert(axes.begin() + static_cast<int64_t>(place), {1});
  for (Labelled& array : arrays) {
    array.notes.axes = shared.axes;
    array.notes.coordinates = shared.coordinates;
    array = view_of(array, Shape(array.shape().size()), axes);
  }
  Labelled result = joined(arrays, place);
  if (name.empty()) return result;
  result.notes.axes[place] = new_axis(name, shared.axes.empty() ? labels::Axis() : shared.axes[0]);
  std::erase_if(result.notes.coordinates, [&](const Coordinate& old) { return old.name == name; });
  for (const Coordinate& single : given[0].notes.coordinates) {
    if (!single.axes.empty() || single.kind != Coordinate::Kind::place || result.notes.find(single.name)) continue;
    if (const std::optional<Coordinate> all = joined_coordinate(given, single, place))
      result.notes.coordinates.push_back(*all);
  }
  return result;
}

Labelled concatenate(std::vector<Labelled> arrays, size_t axis) {
  convert_to_first_units(arrays);
  for (Labelled& array : arrays) {
    array = turned_like(arrays[0], array);
    Shape lengths = array.shape();
    if (axis < lengths.size()) lengths[axis] = arrays[0].shape()[axis];
    if (lengths != arrays[0].shape()) {
      refuse("the shapes {} and {} cannot be joined along axis {}; their other lengths must agree",
             format_shape(arrays[0].shape()), format_shape(array.shape()), axis);
    }
    for (size_t other = 0; other < lengths.size(); ++other) {
      if (other != axis) array = in_order_of(arrays[0], other, array, other);
    }
  }
  Labelled result = joined(arrays, axis);
  result.notes.coordinates.clear();
  for (const Coordinate& first : arrays[0].notes.coordinates) {
    const auto has_alike = [&](const Labelled& array) {
      const Coordinate* const own = array.notes.find(first.name);
      return first.axes.size() == 1 || !own || (own->axes == first.axes && labels::agree(first, *own));
    };
    if (!contains(first.axes, axis)) {
      if (std::ranges::all_of(arrays, has_alike)) result.notes.coordinates.push_back(first);
    } else if (const std::optional<Coordinate> all = joined_coordinate(arrays, first, axis)) {
      result.notes.coordinates.push_back(*all);
    }
  }
  labels::Axis& own = result.notes.axes[axis];
  if (!own.name.empty()) own = new_axis(own.name, own);
  return result;
}

}  // namespace spillway::jobs
