#include "apps/models/weather/valid_times.h"

#include <fmt/format.h>

#include <regex>

#include "datasets/labels/dates.h"
#include "engine/core/lists.h"
#include "engine/core/text.h"

namespace spillway::models {
namespace {

using labels::Coordinate;

bool is_reference_time(const Coordinate& times) {
  const std::string name = lower_case(times.name, "_");
  const std::string meaning = lower_case(times.attributes.text("long_name"));
  return times.attributes.text("standard_name") == "forecast_reference_time" || name.starts_with("reftime") ||
         name.starts_with("init") || name.ends_with("referencetime") || meaning.starts_with("initial time");
}

bool is_step(const Coordinate& coordinate) {
  static const std::regex name(R"(forecast_?(time|hour)\d*|lead|fhr|prediction_timedelta|timeOffset\d*)");
  return !coordinate.values.is_text() && !labels::counts_dates(coordinate.attributes) &&
         (coordinate.role() == labels::Role::lead || std::regex_match(coordinate.name, name));
}

/// Nothing unless it is dates, in text.
std::optional<Coordinate> dates_from_text(Coordinate times) {
  std::vector<double> seconds;
  for (int64_t index = 0; index < times.values.size(); ++index) {
    const std::optional<labels::WrittenDate> date = labels::read_date(times.values.text(index));
    const std::optional<double> moment = date ? date->seconds() : std::nullopt;
    if (!moment) return std::nullopt;
    seconds.push_back(*moment);
  }
  const Shape shape = times.values.shape;
  times.values = labels::Values::of(std::move(seconds));
  times.values.shape = shape;
  times.attributes.set_text("units", kUnixSeconds);
  times.attributes.set_text("calendar", "proleptic_gregorian");
  return times;
}

/// The coordinates that together say when a field is valid.
struct TimeLabels {
  explicit TimeLabels(const labels::Labels& notes) {
    for (const Coordinate& coordinate : notes.coordinates) {
      if (is_step(coordinate)) {
        steps = coordinate;
      } else if (coordinate.role() == labels::Role::time) {
        consider(coordinate.values.is_text() ? dates_from_text(coordinate) : coordinate);
      }
    }
    add_attributes(notes.attributes);
  }

  void consider(const std::optional<Coordinate>& times) {
    if (!times) return;
    const auto worth = [](const Coordinate& one) {
      return std::tuple(labels::counts_dates(one.attributes), one.name.starts_with("valid"), one.axes.size());
    };
    std::optional<Coordinate>& best = is_reference_time(*times) && times->name != "valid_time" ? starts : plain;
    if (!best || worth(*times) > worth(*best)) best = times;
  }

  /// NCL turns a single start or step into attributes, such as initial_time = "02/29/2020 (06:00)".
  void add_attributes(const labels::Attributes& attributes) {
    static const std::regex form(R"((\d\d)/(\d\d)/(\d{4}) \((\d\d:\d\d)\))");
    const std::string start = attributes.text("initial_time");
    if (!starts && !plain && std::regex_match(start, form)) {
      starts = dates_from_text(
          {"initial_time", {}, labels::Values::of_texts({}, {std::regex_replace(start, form, "$3-$1-$2 $4")})});
    }
    const std::optional<double> step = attributes.number("forecast_time");
    if (step && !steps) {
      steps = {"forecast_time", {}, labels::Values::of({*step})};
      steps->attributes.set_text("units", attributes.text("forecast_time_units"));
    }
    const bool is_analysis = attributes.text("GRIB_dataType") == "an";
    if (!steps && is_analysis) steps = {"step", {}, labels::Values::of({0})};
  }

  /// Beside steps, a bare `time` is when the forecast began, unless the file says otherwise.
  bool plain_is_valid() const {
    if (!plain || !steps) return plain.has_value();
    const bool spans_steps = std::ranges::all_of(steps->axes, [&](size_t axis) { return contains(plain->axes, axis); });
    return spans_steps &&
           (starts || plain->name.starts_with("valid") || plain->attributes.text("standard_name") == "time");
  }

  std::optional<Coordinate> plain;
  std::optional<Coordinate> starts;
  std::optional<Coordinate> steps;
};

/// NaN where the units are no length of time.
labels::Values seconds_of_steps(const Coordinate& steps) {
  const labels::Number unit =
      labels::conversion(lower_case(steps.units()), "s").value_or(labels::Conversion{NAN}).scale;
  return steps.values.changed(ElementType::f64, [unit](labels::Number step) { return step == 0 ? 0 : step * unit; });
}

}  // namespace

ValidTimes::ValidTimes(const labels::Labels& notes, const Shape& shape) {
  const TimeLabels found(notes);
  const bool is_valid = found.plain_is_valid();
  const std::optional<Coordinate>& times = is_valid || !found.starts ? found.plain : found.starts;
  const size_t rank = shape.size();
  find_axes(notes, shape, {times ? &*times : nullptr, found.steps ? &*found.steps : nullptr});
  is_stated_ = times.has_value();
  if (!times) {
    coordinate_ = {"time", {0}, {{element_count(lengths_)}, ElementType::i64, [](int64_t index) { return index; }}};
    return;
  }
  coordinate_ = in_a_row(*times, rank);
  if (found.steps) leads_ = seconds_of_steps(in_a_row(*found.steps, rank));
  if (is_valid || !coordinate_.time_scale()) return;
  if (found.steps) {
    add_steps(*found.steps);
  } else {
    doubt_ =
        fmt::format("has only '{}', which is when its forecast began; give it a step or a valid_time", times->name);
  }
}

void ValidTimes::find_axes(const labels::Labels& notes, const Shape& shape,
                           std::initializer_list<const Coordinate*> coordinates) {
  for (size_t axis = 0; axis < notes.axes.size(); ++axis) {
    const labels::Role role = notes.role_of(axis);
    const auto lies_along = [&](const Coordinate* coordinate) {
      return coordinate && contains(coordinate->axes, axis);
    };
    // A satellite's swath has a time for each place.
    const bool is_map = notes.find(labels::Role::latitude) && lies_along(notes.find(labels::Role::latitude));
    if (role != labels::Role::time && (is_map || std::ranges::none_of(coordinates, lies_along))) continue;
    axes_.push_back(axis);
    lengths_.push_back(shape[axis]);
  }
}

Coordinate ValidTimes::in_a_row(Coordinate coordinate, size_t rank) const {
  const auto value = [coordinate, rank, axes = axes_, lengths = lengths_](int64_t time) {
    Shape position(rank);
    for (size_t own = axes.size(); own-- > 0; time /= lengths[own]) position[axes[own]] = time % lengths[own];
    return coordinate.values[coordinate.index_at(position)];
  };
  coordinate.values = {{element_count(lengths_)}, coordinate.values.type, value};
  coordinate.axes = {0};
  coordinate.bounds.reset();
  return coordinate;
}

void ValidTimes::add_steps(const Coordinate& steps) {
  for (int64_t time = 0; time < size(); ++time) {
    if (!std::isnan(lead(time))) continue;
    doubt_ = fmt::format("has a '{}' that is not known as a length of time; give it units such as hours", steps.name);
    return;
  }
  const labels::TimeScale scale = coordinate_.time_scale().value();
  coordinate_.values = {
      {size()}, ElementType::f64, [scale, starts = coordinate_.values, leads = leads_.value()](int64_t time) {
        return scale.seconds(starts[time]) + std::round(leads[time] * 1000) / 1000;
      }};
  coordinate_.attributes.set_text("units", kUnixSeconds);
  if (labels::is_real(scale.calendar())) coordinate_.attributes.set_text("calendar", "proleptic_gregorian");
}

void ValidTimes::select(int64_t time, Box& box) const {
  for (size_t own = axes_.size(); own-- > 0; time /= lengths_[own]) box[axes_[own]] = {time % lengths_[own], 1};
}

}  // namespace spillway::models
