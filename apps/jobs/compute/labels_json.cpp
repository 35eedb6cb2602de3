#include "apps/jobs/compute/labels_json.h"

#include <cmath>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using io::Json;

Json attributes_json(const labels::Attributes& attributes) {
  Json json = Json::object();
  for (const auto& [name, text] : attributes.texts) json[name] = text;
  for (const auto& [name, texts] : attributes.lists) json[name] = texts;
  for (const auto& [name, numbers] : attributes.numbers) {
    const Json all =
        collect(numbers.values, [type = numbers.type](labels::Number value) { return number_json(value, type); });
    json[name] = all.size() == 1 ? all[0] : all;
  }
  return json;
}

Json coordinate_json(const labels::Labels& labels, const labels::Coordinate& coordinate) {
  const labels::Values& values = coordinate.values;
  Json json{{"dims", collect(coordinate.axes, [&](size_t axis) { return labels.axes[axis].name; })},
            {"shape", values.shape},
            {"type", values.is_text() ? "str" : name_of(values.type)},
            {"attrs", attributes_json(coordinate.attributes)}};
  const std::optional<labels::TimeScale> scale = coordinate.time_scale();
  for (int64_t index = 0; index < values.size(); ++index) {
    json["values"].push_back(values.is_text() ? Json(values.text(index)) : number_json(values[index], values.type));
    if (scale) json["dates"].push_back(std::isnan(values[index]) ? "NaT" : coordinate.show(index));
  }
  if (scale) json["real_calendar"] = scale->calendar() <= labels::Calendar::proleptic_gregorian;
  return json;
}

labels::Attributes::Numbers numbers_from(const Json& list) {
  const bool are_whole = std::ranges::all_of(list, [](const Json& one) { return one.is_number_integer(); });
  labels::Attributes::Numbers numbers{{}, are_whole ? ElementType::i64 : ElementType::f64};
  for (const Json& one : list) {
    numbers.values.push_back(one.is_null() ? NAN : one.get<labels::Number>());
    if (are_whole && numbers.values.back() >= 0x1p63L) numbers.type = ElementType::u64;
  }
  return numbers;
}

labels::Attributes attributes_from(const Json& owner) {
  labels::Attributes attributes;
  const Json all = owner.value("attrs", Json::object());
  for (const auto& [name, value] : all.items()) {
    const Json list = value.is_array() ? value : Json::array({value});
    if (value.is_string()) {
      attributes.texts[name] = value;
    } else if (!list.empty() && list[0].is_string()) {
      attributes.lists[name] = list.get<std::vector<std::string>>();
    } else {
      attributes.numbers[name] = numbers_from(list);
    }
  }
  return attributes;
}

labels::Coordinate coordinate_from(const std::string& name, const Json& json, const labels::Labels& labels,
                                   const Shape& shape) {
  labels::Coordinate coordinate{name, {}, {}, attributes_from(json)};
  for (const std::string dimension : json.at("dims")) {
    const labels::Axis* const axis = find_by(labels.axes, dimension, &labels::Axis::name);
    if (!axis)
      refuse("the coordinate '{}' lies along '{}', which is not one of the dims; add it to them", name, dimension);
    coordinate.axes.push_back(axis - labels.axes.data());
  }
  const Shape lengths = collect(coordinate.axes, [&](size_t axis) { return shape[axis]; });
  const Json& values = json.at("values");
  if (!values.is_array() || std::ssize(values) != element_count(lengths))
    refuse("the coordinate '{}' needs a flat list of {} values; give one for each place", name, element_count(lengths));
  if (values[0].is_string()) {
    coordinate.values = labels::Values::of_texts(lengths, values.get<std::vector<std::string>>());
    return coordinate;
  }
  const auto numbers = std::make_shared<labels::Attributes::Numbers>(numbers_from(values));
  coordinate.values = {lengths, json.value("type", "") == "float32" ? ElementType::f32 : numbers->type,
                       [numbers](int64_t index) { return numbers->values[index]; }};
  if (coordinate.attributes.has("grid_mapping_name")) coordinate.kind = labels::Coordinate::Kind::mapping;
  return coordinate;
}

}  // namespace

Json number_json(labels::Number value, ElementType type) {
  if (is_floating(type) || !std::isfinite(value)) return static_cast<double>(value);
  return value < 0 ? Json(static_cast<int64_t>(value)) : Json(static_cast<uint64_t>(value));
}

Json labels_json(const labels::Labels& labels, bool with_coordinates) {
  Json json{{"dims", collect(labels.axes, &labels::Axis::name)}, {"attrs", attributes_json(labels.attributes)}};
  if (!with_coordinates) return json;
  json["coords"] = Json::object();
  for (const labels::Coordinate& coordinate : labels.coordinates)
    json["coords"][coordinate.name] = coordinate_json(labels, coordinate);
  return json;
}

labels::Labels labels_from_json(const std::string& text, const Shape& shape, const std::string& origin) {
  io::require_shallow_json(text, "the labels");
  try {
    const Json json = Json::parse(text);
    labels::Labels labels{.attributes = attributes_from(json)};
    for (const std::string name : json.at("dims")) labels.axes.push_back({name, fmt::format("{}:{}", origin, name)});
    if (labels.axes.size() != shape.size())
      refuse("there are {} dims for the shape {}; give one for each axis", labels.axes.size(), format_shape(shape));
    const Json coordinates = json.value("coords", Json::object());
    for (const auto& [name, coordinate] : coordinates.items())
      labels.coordinates.push_back(coordinate_from(name, coordinate, labels, shape));
    return labels;
  } catch (const Json::exception& error) {
    refuse("the labels are not as docs/c.md describes them ({}); correct them", error.what());
  }
}

}  // namespace spillway::jobs
