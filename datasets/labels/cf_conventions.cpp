#include "datasets/labels/cf_conventions.h"

#include <cmath>
#include <sstream>

#include "datasets/labels/dates.h"
#include "engine/core/lists.h"
#include "engine/core/text.h"
#include "engine/core/units.h"

namespace spillway::labels {
namespace {

bool is_one_of(const std::string& text, std::initializer_list<std::string_view> words) {
  return contains(words, simplified(text));
}

Role role_by_attributes(const Attributes& attributes) {
  const std::string units = attributes.text("units");
  const std::string name = attributes.text("standard_name");
  if (name == "longitude" || is_one_of(units, {"degrees_east", "degree_east", "degrees_e", "degree_e", "degreese"}))
    return Role::longitude;
  if (name == "latitude" || is_one_of(units, {"degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn"}))
    return Role::latitude;
  if (name == "air_pressure" || is_one_of(units, {"hpa", "pa", "mb", "mbar", "millibar", "millibars"}))
    return Role::pressure;
  if (name == "time" || attributes.text("axis") == "T" || units.find(" since ") != std::string::npos) return Role::time;
  return name == "realization" ? Role::member : Role::other;
}

Role role_by_name(const std::string& name) {
  if (is_one_of(name, {"lon", "longitude", "lons", "long"})) return Role::longitude;
  if (is_one_of(name, {"lat", "latitude", "lats"})) return Role::latitude;
  if (is_one_of(name, {"level", "levels", "lev", "plev", "pressure", "pressure_level", "isobaricinhpa"}))
    return Role::pressure;
  if (is_one_of(name, {"time", "valid_time", "timestep", "month", "date"})) return Role::time;
  return is_one_of(name, {"number", "member", "realization", "ens", "ensemble"}) ? Role::member : Role::other;
}

std::vector<double> decode_dates(const std::vector<double>& values, const Attributes& attributes) {
  const std::string calendar = attributes.text("calendar");
  const bool is_mixed = is_one_of(calendar, {"", "standard", "gregorian"});
  std::string unit;
  std::string since;
  std::string reference;
  std::istringstream words(attributes.text("units"));
  std::getline(words >> unit >> since, reference);
  const std::optional<double> origin = parse_date(reference, is_mixed);
  if (since != "since" || !origin || !(is_mixed || is_one_of(calendar, {"proleptic_gregorian"}))) return {};

  const bool in_months = is_one_of(unit, {"month", "months"});
  const std::map<std::string, double> lengths{{"nanosecond", 1e-9}, {"microsecond", 1e-6}, {"millisecond", 1e-3},
                                              {"second", 1},        {"minute", 60},        {"hour", 3600},
                                              {"day", 86400}};
  unit = simplified(unit.ends_with('s') ? unit.substr(0, unit.size() - 1) : unit);
  std::vector<double> dates;
  for (const double value : values) {
    const double elapsed = in_months ? value * 3e6 : value * (lengths.contains(unit) ? lengths.at(unit) : NAN);
    if (!(std::abs(elapsed) < 1e12)) return {};
    dates.push_back(in_months ? add_months(*origin, static_cast<int>(value)) : *origin + elapsed);
  }
  return dates;
}

}  // namespace

std::string simplified(const std::string& text) { return lower_case(text, " *^"); }

Role role_of(const AxisLabel& axis) {
  const Role role = role_by_attributes(axis.attributes);
  return role != Role::other ? role : role_by_name(axis.name);
}

std::vector<double> dates_of(const AxisLabel& axis) { return decode_dates(axis.values, axis.attributes); }

}  // namespace spillway::labels
