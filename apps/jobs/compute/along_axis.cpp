// The functions that select, move or add up values along an axis.
#include <cmath>

#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/grouping.h"
#include "apps/jobs/compute/promotion.h"
#include "apps/jobs/compute/selection.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

Labelled part_of(const Labelled& array, size_t axis, Range places) {
  return pick(array, axis, {places.first, places.count});
}

/// From settings such as `time=1`, or from NumPy's two.
std::vector<std::pair<size_t, int64_t>> shifts_of(const Arguments& in) {
  std::vector<std::pair<size_t, int64_t>> shifts;
  if (!in["shift"].is_null()) shifts.emplace_back(in.axis(), whole_of(in["shift"], "a shift"));
  for (const auto& entry : in.by_axis.items())
    shifts.emplace_back(find_axis(in.arrays[0], entry.key()), whole_of(entry.value(), "a shift"));
  if (shifts.empty()) refuse("this needs an axis and a number of places, as in time=1");
  return shifts;
}

Labelled shift(const Arguments& in, Reducer& /*reducer*/) {
  Labelled result = in.arrays[0];
  const double filling = in.number("fill_value", NAN);
  for (const auto& [axis, by] : shifts_of(in)) {
    if (by == 0) continue;
    const int64_t length = result.shape()[axis];
    const int64_t gap = std::min(std::abs(by), length);
    auto axes = collect(result.shape(), [](int64_t count) { return expression::ViewAxis{count}; });
    axes[axis].length = gap;
    std::vector<expression::NodePtr> parts;
    if (gap < length) parts.push_back(part_of(result, axis, {by > 0 ? 0 : gap, length - gap}).node);
    parts.insert(by > 0 ? parts.begin() : parts.end(),
                 expression::view_node(expression::constant_node(filling), {}, axes));
    result.node = expression::joined_node(parts, axis, arithmetic_type({result}));
    result.is_boolean = false;
    result.notes.whole_type.reset();
  }
  return result;
}

Labelled roll(const Arguments& in, Reducer& /*reducer*/) {
  Labelled result = in.arrays[0];
  for (const auto& [axis, by] : shifts_of(in)) {
    const int64_t length = result.shape()[axis];
    const int64_t wrapped = (by % length + length) % length;
    if (wrapped == 0) continue;
    const std::array parts{part_of(result, axis, {length - wrapped, wrapped}),
                           part_of(result, axis, {0, length - wrapped})};
    result.node = expression::joined_node(collect(parts, &Labelled::node), axis, result.node->type);
    if (!in.flag("roll_coords")) continue;
    Picks places(length - wrapped, wrapped);
    for (int64_t place = 0; place < length - wrapped; ++place) places.add(place);
    result.notes.pick(axis, places);
    result.notes.axes[axis] = new_axis(result.notes.axes[axis].name, result.notes.axes[axis]);
  }
  return result;
}

/// xarray's names the axis first, and NumPy's gives the order first.
Labelled diff(const Arguments& given, Reducer& /*reducer*/) {
  constexpr int64_t kHighestOrder = 8;
  Arguments in = given;
  if (in["n"].is_string()) std::swap(in.named["n"], in.named["axis"]);
  const size_t axis = find_axis(in.arrays[0], in["axis"].is_null() ? io::Json(-1) : in["axis"]);
  const int64_t order = in["n"].is_null() ? 1 : whole_of(in["n"], "n", 0);
  Labelled result = in.arrays[0];
  if (order >= result.shape()[axis] || order > kHighestOrder)
    refuse("a difference of order {} needs more places than that, and the highest is {}", order, kHighestOrder);
  const int64_t first_label = in.choice("label", {"upper", "lower"}) == "upper" ? 1 : 0;
  for (int64_t done = 0; done < order; ++done) {
    const int64_t count = result.shape()[axis] - 1;
    Labelled later = part_of(result, axis, {first_label, count});
    Labelled earlier = later;
    later.node = part_of(result, axis, {1, count}).node;
    earlier.node = part_of(result, axis, {0, count}).node;
    result =
        combine(result.is_boolean ? expression::Operator::not_equal : expression::Operator::subtract, {later, earlier});
  }
  return result;
}

Labelled cumsum(bool skips_nan, const Arguments& in, Reducer& /*reducer*/) {
  const Labelled& array = in.arrays[0];
  const size_t axis = in.axis();
  const ElementType type = expression::is_wide_integer(array.node->type) ? array.node->type : arithmetic_type({array});
  std::vector<bool> reduced(array.shape().size());
  reduced[axis] = true;
  Labelled result = as_statistic(expression::cumulative_sum_node(array.node, axis, in.flag("skipna", skips_nan), type),
                                 array, reduced, {expression::Statistic::Kind::sum, true}, true);
  result.notes.coordinates = array.notes.coordinates;
  return result;
}

/// The start, the stop and the step of a slice, or nothing.
std::optional<io::Json> slice_in(const io::Json& setting) {
  if (!setting.is_object() || !setting.contains("slice") || !setting["slice"].is_array()) return std::nullopt;
  io::Json ends = setting["slice"];
  if (ends.size() == 1) ends.insert(ends.begin(), nullptr);
  while (ends.size() < 3) ends.push_back(nullptr);
  return std::optional<io::Json>(std::in_place, std::move(ends));
}

Labelled sel(const Arguments& in, Reducer& /*reducer*/) {
  const auto spelt = [](const io::Json& place) {
    return place.is_null() ? "" : (place.is_number() ? io::json_text(place) : text_of(place, "a place"));
  };
  Selection selection{{}, !in["method"].is_null() && in.choice("method", {"nearest"}) == "nearest"};
  std::map<std::string, Labelled> selected{{"", in.arrays[0]}};
  for (const auto& entry : in.by_axis.items()) {
    if (entry.value().is_array()) {
      selected.at("") = select_each(selected.at(""), entry.key(), collect(entry.value(), spelt), selection.nearest);
      continue;
    }
    const std::optional<io::Json> ends = slice_in(entry.value());
    if (ends && !ends->at(2).is_null()) refuse("a slice in sel cannot have a step; take that afterwards, as in [::2]");
    selection.entries.push_back(entry.key() + "=" +
                                (ends ? spelt(ends->at(0)) + ":" + spelt(ends->at(1)) : spelt(entry.value())));
  }
  select_by_coordinates(selection, selected);
  return selected.at("");
}

Picks listed_places(const io::Json& list, int64_t length) {
  if (list.empty()) refuse("the list is empty; give at least one index");
  Picks picks;
  for (const io::Json& index : list) {
    const int64_t place = whole_of(index, "an index");
    if (place < -length || place >= length) refuse("the index {} is outside an axis of {} places", place, length);
    picks.add((place + length) % length);
  }
  return picks;
}

Labelled isel(const Arguments& in, Reducer& /*reducer*/) {
  std::vector<Subscript> subscripts(in.arrays[0].shape().size());
  const auto bound = [](const io::Json& end) {
    return end.is_null() ? std::nullopt : std::optional(whole_of(end, "an index"));
  };
  Labelled array = in.arrays[0];
  for (const auto& entry : in.by_axis.items()) {
    const size_t axis = find_axis(array, entry.key());
    if (entry.value().is_array()) {
      array = pick(array, axis, listed_places(entry.value(), array.shape()[axis]));
      continue;
    }
    const std::optional<io::Json> ends = slice_in(entry.value());
    Subscript& one = subscripts[axis];
    one =
        ends ? Subscript{Subscript::Kind::slice, bound(ends->at(0)), bound(ends->at(1)), bound(ends->at(2)).value_or(1)}
             : Subscript{Subscript::Kind::index, whole_of(entry.value(), "an index")};
    if (one.step == 0) refuse("a slice's step cannot be 0");
  }
  return subscript(array, subscripts);
}

/// As an array along the same axes, such as latitudes to weigh by.
Labelled coordinate(const Arguments& in, Reducer& /*reducer*/) {
  const Labelled& array = in.arrays[0];
  const std::string name = text_of(in["name"], "a coordinate's name");
  const std::optional<size_t> axis = array.notes.find_axis(name);
  const labels::Coordinate* found = array.notes.find(name);
  if (!found && axis) found = array.notes.own_coordinate(*axis);
  labels::Coordinate part;
  if (!found && name.ends_with(".season")) refuse("a season is a text; compare it, as in a.time.dt.season == 'DJF'");
  if (!found && contains(name, '.')) found = &(part = date_part(array, name));
  if (!found || found->values.is_text()) refuse("the array has no coordinate of numbers called '{}'", name);
  Labelled result = coordinate_array(*found, array.shape());
  result.is_literal = false;
  const auto axes = collect(found->axes, [&](size_t own) { return expression::ViewAxis{array.shape()[own], own}; });
  result.node = expression::view_node(result.node, Shape(array.shape().size()), axes);
  if (found->values.type == ElementType::f32) result.node = expression::rounded_node(result.node, ElementType::f32);
  result.notes.axes = array.notes.axes;
  result.notes.coordinates = array.notes.coordinates;
  result.notes.arrange(collect(axes, &expression::ViewAxis::of));
  result.notes.attributes.set_text("units", found->units());
  result.notes.attributes.set_text("calendar", found->attributes.text("calendar"));
  return result;
}

const Registered<ArrayFunction> shift_function({"shift", 1, shift, {"shift", "axis", "fill_value"}, true});
const Registered<ArrayFunction> roll_function({"roll", 1, roll, {"shift", "axis", "roll_coords"}, true});
const Registered<ArrayFunction> diff_function({"diff", 1, diff, {"n", "axis", "label"}});
const Registered<ArrayFunction> cumsum_function({"cumsum", 1, std::bind_front(cumsum, false), {"axis", "skipna"}});
const Registered<ArrayFunction> nancumsum_function({"nancumsum", 1, std::bind_front(cumsum, true), {"axis", "skipna"}});
const Registered<ArrayFunction> sel_function({"sel", 1, sel, {"method"}, true});
const Registered<ArrayFunction> isel_function({"isel", 1, isel, {}, true});
const Registered<ArrayFunction> coordinate_function({"coordinate", 1, coordinate, {"name"}});

}  // namespace
}  // namespace spillway::jobs
