#include "datasets/formats/netcdf/coordinates.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "datasets/labels/dates.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::formats {
namespace {

/// The variable's coordinate of that role: an axis of it, or else a single number in the file.
const NetcdfVariable* find_coordinate(const NetcdfFile& file, const NetcdfVariable& variable, labels::Role role) {
  if (const auto axis = find_axis(file, variable, role)) {
    const NetcdfVariable* own = file.find(variable.dimensions[*axis]);
    return own && own->dimensions == std::vector{own->name} ? own : nullptr;
  }
  const NetcdfVariable* found = nullptr;
  for (const NetcdfVariable& other : file.variables()) {
    if (other.shape.empty() && role_of(file, other.name) == role && (!found || other.name == "valid_time"))
      found = &other;
  }
  return found;
}

}  // namespace

labels::Role role_of(const NetcdfFile& file, const std::string& dimension) {
  // The steps of one forecast, as cfgrib writes them.
  if (const NetcdfVariable* valid = file.find("valid_time"); valid && valid->dimensions == std::vector{dimension})
    return labels::Role::time;
  const NetcdfVariable* const coordinate = file.find(dimension);
  return labels::role_of({dimension, {}, coordinate ? coordinate->attributes : labels::Attributes()});
}

std::optional<size_t> find_axis(const NetcdfFile& file, const NetcdfVariable& variable, labels::Role role) {
  for (size_t axis = 0; axis < variable.dimensions.size(); ++axis) {
    if (role_of(file, variable.dimensions[axis]) == role) return axis;
  }
  return std::nullopt;
}

bool is_rotated(const NetcdfFile& file, const NetcdfVariable& variable) {
  return variable.attributes.text("grid_mapping").starts_with("rotated") ||
         std::ranges::any_of(variable.dimensions, [&](const std::string& dimension) {
           const NetcdfVariable* const coordinate = file.find(dimension);
           return dimension == "rlat" ||
                  (coordinate && coordinate->attributes.text("standard_name") == "grid_latitude");
         });
}

std::vector<double> pressure_levels(const NetcdfFile& file, const NetcdfVariable& variable) {
  const NetcdfVariable* const coordinate = find_coordinate(file, variable, labels::Role::pressure);
  std::vector<double> levels = coordinate ? file.read_all(*coordinate) : std::vector<double>();
  for (const char* name : {"lev", "level"}) {
    if (const auto level = variable.attributes.number(name); level && !coordinate) levels = {*level};
  }
  const std::string units = coordinate ? labels::simplified(coordinate->attributes.text("units")) : "";
  const bool in_pascals = units == "pa" || std::ranges::any_of(levels, [](double level) { return level > 2000; });
  for (double& level : levels) level /= in_pascals ? 100 : 1;
  return levels;
}

Times times_of(const NetcdfFile& file, const NetcdfVariable& variable) {
  const NetcdfVariable* coordinate = find_coordinate(file, variable, labels::Role::time);
  const auto axis = find_axis(file, variable, labels::Role::time);
  if (!coordinate) return {axis ? file.coordinate(variable, variable.dimensions[*axis]) : std::vector<double>{0}, {}};
  // In a file of forecasts, `time` is when each began.
  if (const NetcdfVariable* valid = file.find("valid_time"); valid && valid->dimensions == coordinate->dimensions)
    coordinate = valid;
  Times times{file.read_all(*coordinate), {}};
  times.in_seconds = coordinate->attributes.text("units").starts_with("seconds");
  times.dates = labels::dates_of({"", times.values, coordinate->attributes});
  return times;
}

int64_t pick_time(const Times& times, const std::string& text, const std::string& label) {
  const int64_t count = std::ssize(times.values);
  int64_t index = 0;
  if (const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), index);
      failure == std::errc() && end == text.data() + text.size()) {
    if (index >= -count && index < count) return index < 0 ? index + count : index;
  } else if (const std::optional<double> date = labels::parse_date(text)) {
    for (index = 0; index < std::ssize(times.dates); ++index) {
      if (std::abs(times.dates[index] - *date) < 0.5) return index;
    }
  }
  if (times.in_seconds && !text.empty() && std::isalpha(static_cast<unsigned char>(text.back())) &&
      !labels::parse_date(text)) {
    const auto found = std::find(times.values.begin(), times.values.end(), parse_duration(text));
    if (found != times.values.end()) return found - times.values.begin();
  }
  const std::string dates = times.dates.empty() ? ""
                                                : fmt::format(", or one of its dates, which run from {} to {}",
                                                              labels::format_date(times.dates.front()),
                                                              labels::format_date(times.dates.back()));
  refuse("{} has no ``time={}``; give an index from 0 to {}{}", label, text, count - 1, dates);
}

}  // namespace spillway::formats
