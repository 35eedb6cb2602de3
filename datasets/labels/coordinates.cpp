#include "datasets/labels/coordinates.h"

#include <cmath>
#include <numbers>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

bool is_one_of(const std::string& text, std::initializer_list<std::string_view> words) {
  return contains(words, lower_case(text, " _"));
}

/// Most units are ruled out without loading the library's table.
bool is_pressure(const std::string& units) {
  const std::string lower = lower_case(units);
  const auto has = [&](const char* part) { return lower.find(part) != std::string::npos; };
  return is_one_of(units, {"pa", "hpa", "mb", "mbar", "millibars"}) ||
         ((has("pa") || has("bar")) && conversion(units, "hPa"));
}

}  // namespace

Role role_by_name(const std::string& name) {
  if (is_one_of(name, {"lon", "longitude", "lons", "long", "xlong", "navlon"})) return Role::longitude;
  if (is_one_of(name, {"lat", "latitude", "lats", "xlat", "navlat"})) return Role::latitude;
  if (is_one_of(name, {"level", "levels", "lev", "plev", "pressure", "pressurelevel", "isobaric", "isobaricinhpa",
                       "isobaricinpa"}))
    return Role::pressure;
  if (is_one_of(name, {"time", "validtime", "timestep", "month", "date"})) return Role::time;
  if (is_one_of(name, {"step", "leadtime", "forecastperiod"})) return Role::lead;
  return is_one_of(name, {"number", "member", "memberid", "realization", "ens", "ensemble", "ensemblemember"})
             ? Role::member
             : Role::other;
}

Role Coordinate::role() const {
  if (kind != Kind::place) return Role::other;
  const std::string meaning = attributes.text("standard_name");
  if (meaning == "longitude" || meaning == "grid_longitude" ||
      is_one_of(units(), {"degreeseast", "degreeeast", "degreese", "degreee"}))
    return Role::longitude;
  if (meaning == "latitude" || meaning == "grid_latitude" ||
      is_one_of(units(), {"degreesnorth", "degreenorth", "degreesn", "degreen"}))
    return Role::latitude;
  if (meaning == "air_pressure" || is_pressure(units())) return Role::pressure;
  if (counts_dates(attributes)) return Role::time;
  if (meaning == "forecast_period") return Role::lead;
  if (meaning == "time" || attributes.text("axis") == "T") return Role::time;
  if (name == "rlat" || name == "rlon") return name == "rlat" ? Role::latitude : Role::longitude;
  return meaning == "realization" ? Role::member : role_by_name(name);
}

bool Coordinate::is_rotated() const {
  return name == "rlat" || name == "rlon" || attributes.text("standard_name").starts_with("grid_l");
}

void Coordinate::require_decodable() const {
  if (values.is_text() || !counts_dates(attributes) || time_scale()) return;
  const std::string calendar = attributes.text("calendar");
  refuse(
      "the dates of '{}' cannot be decoded from the units '{}'{}; correct those attributes, or go by position, as in "
      "a[0:10]",
      name, units(), calendar.empty() ? "" : " on the calendar '" + calendar + "'");
}

Conversion Coordinate::to_usual_units() const {
  Conversion usual;
  if (values.is_text() || values.size() == 0) return usual;
  const Role measured = role();
  if (measured == Role::pressure && is_pressure(units())) usual = conversion(units(), "hPa").value_or(usual);
  // Pressures without units are in Pa if they are round and too large for hPa.
  const Number ends =
      measured == Role::pressure && units().empty() ? std::max(values[0], values[values.size() - 1]) : 0;
  if (ends >= 10000 && std::fmod(ends, 100) == 0) usual.scale = 0.01L;
  if (measured <= Role::latitude && lower_case(units()).starts_with("rad"))
    usual.scale = 180 / std::numbers::pi_v<Number>;
  return usual;
}

Values Coordinate::in_usual_units() const {
  const Conversion usual = to_usual_units();
  return usual.is_identity() ? values
                             : values.changed(values.type == ElementType::f32 ? values.type : ElementType::f64, usual);
}

std::string Coordinate::show(int64_t index) const {
  const std::optional<TimeScale> scale = time_scale();
  const std::optional<CivilTime> date = scale ? scale->date(values[index]) : std::nullopt;
  return date ? format_date(*date) : values.text(index);
}

int64_t Coordinate::index_at(const Shape& position) const {
  int64_t index = 0;
  for (size_t own = 0; own < axes.size(); ++own) index = index * values.shape[own] + position[axes[own]];
  return index;
}

const Coordinate* Labels::own_coordinate(size_t axis) const {
  const Coordinate* const named = axis < axes.size() ? find(axes[axis].name) : nullptr;
  return named && named->axes == std::vector{axis} ? named : nullptr;
}

const Coordinate* Labels::index_of(size_t axis) const {
  if (const Coordinate* const own = own_coordinate(axis)) return own;
  const Coordinate* found = nullptr;
  for (const Coordinate& other : coordinates) {
    if (other.axes != std::vector{axis} || other.kind != Coordinate::Kind::place) continue;
    if (other.role() == Role::time || (!found && other.values.is_text())) found = &other;
  }
  return found;
}

Role Labels::role_of(size_t axis) const {
  if (const Coordinate* const index = index_of(axis); index && index->role() != Role::other) return index->role();
  return role_by_name(axes[axis].name);
}

std::optional<size_t> Labels::find_axis(Role role) const {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (role_of(axis) == role) return axis;
  }
  return std::nullopt;
}

std::optional<size_t> Labels::find_axis(const std::string& name) const {
  if (name.empty()) return std::nullopt;
  if (const Axis* const named = find_by(axes, name, &Axis::name)) return named - axes.data();
  if (const Axis* const named = find_by(axes, lower_case(name), [](const Axis& axis) { return lower_case(axis.name); }))
    return named - axes.data();
  const Coordinate* along = find(name);
  if (along && along->axes.size() == 1) return along->axes[0];
  const Role role = role_by_name(name);
  if (role == Role::other) return std::nullopt;
  if (const std::optional<size_t> axis = find_axis(role)) return axis;
  along = find(role);
  return along && along->axes.size() == 1 ? std::optional(along->axes[0]) : std::nullopt;
}

std::vector<std::string> Labels::axis_names() const {
  std::vector<std::string> names = collect(axes, &Axis::name);
  std::erase(names, "");
  return names;
}

const Coordinate* Labels::find(const std::string& name) const { return find_by(coordinates, name, &Coordinate::name); }

const Coordinate* Labels::find(Role role) const {
  const Coordinate* found = nullptr;
  for (const Coordinate& other : coordinates) {
    if (other.role() == role && (!found || other.axes.size() > found->axes.size())) found = &other;
  }
  return found;
}

void Labels::pick(size_t axis, const Picks& picks) {
  attributes.erase({"actual_range"});
  for (Coordinate& coordinate : coordinates) {
    if (!contains(coordinate.axes, axis)) continue;
    const size_t own = std::ranges::find(coordinate.axes, axis) - coordinate.axes.begin();
    coordinate.attributes.erase({"actual_range"});
    coordinate.values = coordinate.values.picked(own, picks);
    if (coordinate.bounds) coordinate.bounds->values = coordinate.bounds->values.picked(own, picks);
  }
}

void Labels::fix(size_t axis, int64_t place) {
  pick(axis, {place, 1});
  for (Coordinate& coordinate : coordinates) {
    if (!contains(coordinate.axes, axis)) continue;
    const auto own = std::ranges::find(coordinate.axes, axis) - coordinate.axes.begin();
    coordinate.axes.erase(coordinate.axes.begin() + own);
    coordinate.values.shape.erase(coordinate.values.shape.begin() + own);
    if (coordinate.bounds) coordinate.bounds->values.shape.erase(coordinate.bounds->values.shape.begin() + own);
  }
}

void Labels::arrange(const std::vector<std::optional<size_t>>& from) {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!contains(from, axis)) clear(axis);
  }
  for (Coordinate& coordinate : coordinates) {
    for (size_t& axis : coordinate.axes) axis = std::ranges::find(from, std::optional(axis)) - from.begin();
  }
  axes = collect(from, [&](std::optional<size_t> axis) { return axis ? axes[*axis] : Axis(); });
}

void Labels::clear(size_t axis) {
  std::erase_if(coordinates, [&](const Coordinate& coordinate) { return contains(coordinate.axes, axis); });
}

}  // namespace spillway::labels
