#include "datasets/formats/grib/hypercube.h"

#include <fmt/ranges.h>
#include <cmath>

#include "datasets/formats/grib/cfgrib_attributes.h"
#include "datasets/labels/calendar.h"
#include "engine/core/lists.h"

namespace spillway::formats::grib {
namespace {

enum StackingKey : uint8_t { kNumber, kTime, kStep, kLevel };

constexpr double kSecondsOfHour = 3600;

double seconds_since_1970(const Message& message, const char* date_key, const char* time_key) {
  const auto date = static_cast<int>(message.whole(date_key).value_or(0));
  const int64_t time = message.whole(time_key).value_or(0);
  const int64_t minutes = time / 100 * 60 + time % 100;
  const std::optional<labels::Number> seconds =
      labels::seconds_of({date / 10000, date / 100 % 100, date % 100, static_cast<labels::Number>(60 * minutes)});
  if (!seconds) message.refuse_damaged(fmt::format("has the date {}", date));
  return static_cast<double>(*seconds);
}

/// To the end of the period that the field is for.
double step_in_hours(const Message& message) {
  // By code table 4.4 of GRIB 2, as ecCodes extends it. Months and longer units have no fixed length.
  constexpr std::array<double, 16> kSecondsOfUnit{60, 3600, 86400, 0,     0,     0, 0,   0,
                                                  0,  0,    10800, 21600, 43200, 1, 900, 1800};
  const std::optional<int64_t> step = message.whole("endStep");
  const auto unit = static_cast<size_t>(message.whole("stepUnits").value_or(1));
  if (step && unit < kSecondsOfUnit.size() && kSecondsOfUnit.at(unit) > 0)
    return static_cast<double>(*step) * kSecondsOfUnit.at(unit) / kSecondsOfHour;
  if (!message.whole("validityDate")) return NAN;
  return (seconds_since_1970(message, "validityDate", "validityTime") -
          seconds_since_1970(message, "dataDate", "dataTime")) /
         kSecondsOfHour;
}

/// A key with one value gives a coordinate without an axis.
GribVariable coordinate_along(size_t key, const std::vector<FieldRecord>& records, const std::string& level_type) {
  const std::string name = key == kLevel && !level_type.empty() ? level_type : kStackingKeys.at(key);
  GribVariable coordinate{{name, {}, {}, key == kStep || key == kLevel ? ElementType::f64 : ElementType::i64}};
  coordinate.attributes = coordinate_attributes(name, kStackingKeys.at(key));
  std::vector<double> values = collect(records, [&](const FieldRecord& record) { return record.keys.at(key); });
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  values.shrink_to_fit();
  if (coordinate.attributes.has("stored_direction")) std::ranges::reverse(values);
  if (values.size() > 1)
    std::tie(coordinate.dimensions, coordinate.shape) = std::pair(std::vector{name}, Shape{std::ssize(values)});
  coordinate.values = labels::Values::of(std::move(values));
  return coordinate;
}

int64_t place_along(const labels::Values& sorted, double value) {
  const bool falls = sorted[0] > sorted[sorted.size() - 1];
  int64_t first = 0;
  for (int64_t last = sorted.size() - 1; first < last;) {
    const int64_t middle = (first + last) / 2;
    (falls ? sorted[middle] > value : sorted[middle] < value) ? first = middle + 1 : last = middle;
  }
  return first;
}

void append_axes(labels::Variable& variable, const labels::Variable& inner) {
  variable.dimensions.insert(variable.dimensions.end(), inner.dimensions.begin(), inner.dimensions.end());
  variable.shape.insert(variable.shape.end(), inner.shape.begin(), inner.shape.end());
}

GribVariable valid_time_of(const GribVariable& time, const GribVariable& step) {
  GribVariable valid{{"valid_time", time.dimensions, time.shape, ElementType::f64}};
  append_axes(valid, step);
  valid.attributes = coordinate_attributes(valid.name, "");
  valid.values.emplace(valid.shape, ElementType::f64,
                       [starts = time.values.value(), steps = step.values.value()](int64_t index) {
                         return starts[index / steps.size()] + std::round(steps[index % steps.size()] * kSecondsOfHour);
                       });
  return valid;
}

Hypercube stack_distinct(const Hypercube& field, const std::vector<FieldRecord>& records, const std::string& label) {
  Hypercube cube{field.data, {}};
  labels::Variable& data = cube.data;
  data.dimensions.clear();
  data.shape.clear();
  auto fields = std::make_shared<Fields>(*field.data.fields);
  fields->places = collect(records, [](const FieldRecord& record) { return std::pair(int64_t{0}, record.place); });
  for (size_t key = 0; key < kStackingKeys.size(); ++key) {
    if (std::isnan(records[0].keys.at(key))) continue;
    const GribVariable& along =
        cube.coordinates.emplace_back(coordinate_along(key, records, data.attributes.text("GRIB_typeOfLevel")));
    append_axes(data, along);
    io::require_possible_shape({label, data.shape});
    const labels::Values& values = along.values.value();
    for (size_t index = 0; index < records.size(); ++index) {
      int64_t& position = fields->places[index].first;
      position = position * values.size() + place_along(values, records[index].keys.at(key));
    }
  }
  std::ranges::sort(fields->places, {}, &std::pair<int64_t, FieldPlace>::first);
  cube.data.fields = std::move(fields);
  append_axes(data, field.data);
  io::require_possible_shape({label, data.shape, ElementType::f64});
  cube.coordinates.insert(cube.coordinates.end(), field.coordinates.begin(), field.coordinates.end());
  if (const GribVariable* const step = find_by(cube.coordinates, "step", &GribVariable::name))
    cube.coordinates.push_back(valid_time_of(*find_by(cube.coordinates, "time", &GribVariable::name), *step));
  data.attributes.set_text("coordinates",
                           fmt::format("{}", fmt::join(collect(cube.coordinates, &GribVariable::name), " ")));
  return cube;
}

}  // namespace

FieldRecord::FieldRecord(const Message& message, FieldPlace where) : place(where) {
  for (size_t key = 0; key < keys.size(); ++key) {
    if (key != kTime && key != kStep) keys.at(key) = message.real(kStackingKeys.at(key)).value_or(NAN);
  }
  keys[kTime] = seconds_since_1970(message, "dataDate", "dataTime");
  keys[kStep] = step_in_hours(message);
}

std::vector<Hypercube> stack_fields(const Hypercube& field, const std::vector<FieldRecord>& records,
                                    const std::string& label) {
  // All lack the same keys, and NaN counts as neither less nor greater.
  const auto precedes = [](const FieldRecord* a, const FieldRecord* b) {
    return std::ranges::lexicographical_compare(a->keys, b->keys);
  };
  std::vector<const FieldRecord*> sorted = collect(records, [](const FieldRecord& record) { return &record; });
  std::ranges::stable_sort(sorted, precedes);
  std::vector<std::vector<FieldRecord>> by_repeat;
  for (size_t index = 0, repeat = 0; index < sorted.size(); ++index) {
    repeat = index > 0 && !precedes(sorted[index - 1], sorted[index]) ? repeat + 1 : 0;
    if (repeat == by_repeat.size()) by_repeat.emplace_back();
    by_repeat[repeat].push_back(*sorted[index]);
  }
  std::vector<Hypercube> cubes;
  for (const std::vector<FieldRecord>& distinct : by_repeat) {
    cubes.push_back(stack_distinct(field, distinct, label));
    cubes.back().repeat = static_cast<int>(cubes.size()) - 1;
  }
  return cubes;
}

}  // namespace spillway::formats::grib
