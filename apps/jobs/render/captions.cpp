#include "apps/jobs/render/captions.h"

#include <fmt/ranges.h>

#include "apps/jobs/render/ticks.h"
#include "datasets/labels/variables.h"
#include "engine/core/lists.h"

namespace spillway::jobs {
namespace {

std::string file_attribute(const labels::Labels& notes, const std::string& name) {
  return notes.groups.contains("") ? notes.groups.at("").text(name) : "";
}

std::string value_with_units(const labels::Coordinate& coordinate, int64_t index) {
  if (coordinate.values.is_text() || coordinate.time_scale()) return coordinate.show(index).substr(0, 60);
  const std::string units = coordinate.units() == "1" ? "" : typeset_units(coordinate.units());
  return fmt::format("{:g}{}{}", coordinate.values[index], units.empty() ? "" : " ", units);
}

/// Daily and monthly fields have no time of day worth showing.
bool counts_whole_days(const labels::Coordinate& times, int64_t time) {
  const auto is_midnight = [&](int64_t index) { return times.show(index).ends_with(" 00:00:00"); };
  return times.values.size() > 1 && is_midnight(0) && is_midnight(1) && is_midnight(time);
}

/// Empty unless the array has dates, or several times.
std::string describe_time(const Subset& subset, int64_t time) {
  const models::ValidTimes& times = subset.times;
  const labels::Coordinate& coordinate = times.coordinate();
  const std::optional<labels::TimeScale> scale = coordinate.time_scale();
  if (!scale) {
    const auto is_statistic = [&](size_t axis) { return names_a_statistic(subset.places[axis].name); };
    if (times.size() == 1 || std::ranges::all_of(times.axes(), is_statistic)) return "";
    return coordinate.name + " " + value_with_units(coordinate, time);
  }
  if (is_idealised(subset.array.notes)) {
    const labels::Number zero = labels::seconds_of({2000, 1, 1}, scale->calendar()).value();
    return "t = " + labels::describe_elapsed(static_cast<double>(scale->seconds(coordinate.values[time]) - zero));
  }
  const bool is_our_forecast = !file_attribute(subset.array.notes, labels::kTimeOriginAttribute).empty();
  const double lead =
      is_our_forecast ? static_cast<double>(coordinate.values[time] * scale->unit_seconds()) : times.lead(time);
  const bool shows_lead = lead > 0 || is_our_forecast;
  std::string date = coordinate.show(time);
  if (date.ends_with(":00")) date.resize(date.size() - 3);
  date = !shows_lead && counts_whole_days(coordinate, time) ? date.substr(0, date.find(' ')) : date + " UTC";
  return (times.doubt().empty() ? "" : "from ") + date + (shows_lead ? fmt::format(" (+{:.4g} h)", lead / 3600) : "");
}

std::string describe_statistic(const labels::Coordinate& coordinate, int64_t index) {
  if (coordinate.values.is_text() || coordinate.time_scale()) return value_with_units(coordinate, index);
  const auto value = static_cast<double>(coordinate.values[index]);
  if (coordinate.name == "month" && !month_name(value).empty()) return month_name(value);
  if (coordinate.name == "dayofyear") return fmt::format("day {:g} of the year", value);
  return fmt::format("{} {:g}", coordinate.name, value);
}

/// A level may be called "level" and count a model's layers.
bool has_units_of_pressure(const labels::Coordinate& coordinate) {
  const labels::Coordinate nameless{"", {}, {}, {{{"units", coordinate.units()}}}};
  return nameless.role() == labels::Role::pressure;
}

/// What follows the name of the field, for one value of a coordinate.
std::string describe_place(const labels::Coordinate& coordinate, int64_t index) {
  const labels::Role role = coordinate.role();
  if (role == labels::Role::member) return ", member " + value_with_units(coordinate, index);
  if (!coordinate.values.is_text()) {
    const auto usual = static_cast<double>(coordinate.in_usual_units()[index]);
    if (has_units_of_pressure(coordinate)) return fmt::format(" at {:g} hPa", usual);
    if (role <= labels::Role::latitude && !coordinate.is_rotated() && !coordinate.units().ends_with('m'))
      return ", " + (role == labels::Role::latitude ? latitude_label : longitude_label)(std::round(usual * 100) / 100);
  }
  if (coordinate.name == "height") return " at " + value_with_units(coordinate, index);
  return fmt::format(", {} = {}", coordinate.name, value_with_units(coordinate, index));
}

std::string describe_field(const labels::Labels& notes, const std::string& name) {
  std::string field = notes.attributes.text("long_name");
  if (field.empty()) {
    field = notes.attributes.text("standard_name");
    std::ranges::replace(field, '_', ' ');
    if (!field.empty()) field[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(field[0])));
  }
  // Other files' titles are mostly those of the program that wrote them.
  const std::string run =
      file_attribute(notes, labels::kTimeOriginAttribute).empty() ? "" : file_attribute(notes, "title");
  constexpr size_t kLongestTitle = 50;
  return (run.empty() || run.size() > kLongestTitle ? "" : run + ": ") +
         (field.empty() ? labels::base_name(name) : field.substr(0, 200));
}

/// Levels come first, and members last.
int order_in_title(const labels::Coordinate* coordinate) {
  if (coordinate->role() == labels::Role::pressure || coordinate->name == "height") return 0;
  return coordinate->role() == labels::Role::latitude ? 1 : coordinate->role() == labels::Role::member ? 3 : 2;
}

/// Those that have one value throughout a frame, and say where or when it is.
std::vector<const labels::Coordinate*> fixed_coordinates(const Section& section) {
  const Subset& subset = section.subset();
  const std::optional<CellPlaces>& cells = subset.cell_places;
  const bool is_one_cell = cells && !section.draws(cells->axes()[0]) && !section.draws(cells->axes()[1]);
  std::vector<const labels::Coordinate*> found;
  if (is_one_cell) found = {&cells->latitude, &cells->longitude};
  for (size_t axis = 0; axis < subset.places.size(); ++axis) {
    const labels::Coordinate& places = subset.places[axis];
    const bool is_bare = subset.array.info().shape[axis] == 1 && !subset.array.notes.find(places.name);
    const bool is_time = subset.is_like_time(axis) && !names_a_statistic(places.name);
    if (!section.draws(axis) && !is_bare && !is_time && !(is_one_cell && contains(cells->axes(), axis)))
      found.push_back(&places);
  }
  const bool has_dates = subset.times.coordinate().time_scale().has_value();
  for (const labels::Coordinate& single : subset.array.notes.coordinates) {
    if (!single.axes.empty() || single.kind != labels::Coordinate::Kind::place) continue;
    const bool is_place = single.role() <= labels::Role::pressure || single.role() == labels::Role::member ||
                          contains(std::array{"height", "depth", "z"}, single.name);
    if (is_place || (names_a_statistic(single.name) && (!has_dates || single.name == "quantile")))
      found.push_back(&single);
  }
  std::ranges::stable_sort(found, {}, order_in_title);
  return found;
}

}  // namespace

Captions captions_of(const Section& section, const std::string& name, int64_t frame) {
  const Subset& subset = section.subset();
  const labels::Labels& notes = subset.array.notes;
  const Shape position = section.position(frame);
  std::string title = describe_field(notes, name);
  std::vector<std::string> when;
  const std::vector<size_t>& time_axes = subset.times.axes();
  const std::string time = describe_time(subset, subset.time_at(position));
  if (std::ranges::none_of(time_axes, [&](size_t axis) { return section.draws(axis); })) {
    if (!time.empty()) when.push_back(time);
  } else {
    // Of a forecast's start and step, one is drawn and the other is named.
    for (const size_t axis : time_axes) {
      const labels::Coordinate& places = subset.places[axis];
      if (!section.draws(axis) && !names_a_statistic(places.name))
        when.push_back(places.name + " " + value_with_units(places, position[axis]));
    }
  }
  for (const labels::Coordinate* coordinate : fixed_coordinates(section)) {
    if (names_a_statistic(coordinate->name)) {
      when.push_back(describe_statistic(*coordinate, coordinate->index_at(position)));
    } else {
      title += describe_place(*coordinate, coordinate->index_at(position));
    }
  }
  return {title, fmt::to_string(fmt::join(when, ", ")), notes.attributes.text("units")};
}

}  // namespace spillway::jobs
