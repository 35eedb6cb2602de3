#include "datasets/formats/grib/cfgrib_attributes.h"

#include <fmt/format.h>
#include <array>

#include "engine/core/lists.h"
#include "engine/core/parsing.h"

namespace spillway::formats::grib {
namespace {

struct CoordinateMeaning {
  std::string_view name;
  const char* units;
  const char* standard_name;
  const char* long_name;
  const char* positive = "";
};

constexpr const char* kSinceEpoch = "seconds since 1970-01-01T00:00:00";
constexpr std::array<CoordinateMeaning, 13> kCoordinateMeanings{{
    {"latitude", "degrees_north", "latitude", "latitude"},
    {"longitude", "degrees_east", "longitude", "longitude"},
    {"number", "1", "realization", "ensemble member numerical id"},
    {"time", kSinceEpoch, "forecast_reference_time", "initial time of forecast"},
    {"step", "hours", "forecast_period", "time since forecast_reference_time"},
    {"valid_time", kSinceEpoch, "time", "time"},
    {"isobaricInhPa", "hPa", "air_pressure", "pressure", "down"},
    {"isobaricInPa", "Pa", "air_pressure", "pressure", "down"},
    {"isobaricLayer", "Pa", "air_pressure", "pressure", "down"},
    {"hybrid", "1", "atmosphere_hybrid_sigma_pressure_coordinate", "hybrid level", "down"},
    {"heightAboveGround", "m", "height", "height above the surface", "up"},
    {"depthBelowLand", "m", "depth", "soil depth", "down"},
    {"depthBelowLandLayer", "m", "depth", "soil depth", "down"},
}};

/// The keys that describe a kind of grid, with spaces between them.
std::string keys_of_grid(const std::string& type) {
  const std::string rows = "jPointsAreConsecutive jScansPositively latitudeOfFirstGridPointInDegrees ";
  const std::string plane = rows + "iScansNegatively longitudeOfFirstGridPointInDegrees ";
  const std::string corners =
      plane + "iDirectionIncrementInDegrees latitudeOfLastGridPointInDegrees longitudeOfLastGridPointInDegrees ";
  const std::string pole = "latitudeOfSouthernPoleInDegrees longitudeOfSouthernPoleInDegrees ";
  std::map<std::string, std::string> keys{
      {"regular_ll", corners + "Nx Ny jDirectionIncrementInDegrees"},
      {"regular_gg", corners + "N Ni Nj"},
      {"rotated_ll", corners + pole + "Nx Ny jDirectionIncrementInDegrees angleOfRotationInDegrees"},
      {"rotated_gg", corners + pole + "Nx Ny N angleOfRotationInDegrees"},
      {"reduced_ll", rows + "Ny jDirectionIncrementInDegrees latitudeOfLastGridPointInDegrees"},
      {"reduced_gg", "N pl"},
      {"lambert",
       plane + pole + "Nx Ny LaDInDegrees LoVInDegrees Latin1InDegrees Latin2InDegrees DxInMetres DyInMetres"},
      {"sh", "J K M"}};
  return keys[type];
}

void add_keys(const Message& message, const std::string& keys, labels::Attributes& attributes) {
  for (const std::string& key : split_list(keys, ' ')) message.add_attribute(key.c_str(), attributes);
}

labels::Attributes known_keys(const Message& message, const std::string& keys) {
  labels::Attributes attributes;
  add_keys(message, keys, attributes);
  std::erase_if(attributes.texts, [](const auto& entry) { return entry.second == "unknown"; });
  return attributes;
}

}  // namespace

std::string variable_name(const Message& message) {
  std::string name = message.text("cfVarName");
  if (name.empty() || name == "unknown") name = message.text("shortName");
  std::ranges::replace(name, '/', '_');
  return name.empty() ? "unknown" : name;
}

labels::Attributes variable_attributes(const Message& message) {
  labels::Attributes attributes =
      known_keys(message, "paramId dataType numberOfPoints typeOfLevel stepType gridType uvRelativeToGrid");
  add_keys(message,
           "shortName units name cfName cfVarName totalNumber numberOfDirections numberOfFrequencies NV "
           "gridDefinitionDescription " +
               keys_of_grid(message.text("gridType")),
           attributes);
  attributes.numbers["GRIB_stepUnits"] = {{1}, ElementType::i64};  // Steps are always given in hours.
  attributes.numbers["GRIB_missingValue"] = {{kMissingValue}};
  attributes.set_text("long_name", attributes.text("GRIB_name"));
  attributes.set_text("standard_name", attributes.text("GRIB_cfName"));
  attributes.set_text("units", attributes.has("GRIB_units") ? attributes.text("GRIB_units") : "1");
  return attributes;
}

labels::Attributes file_attributes(const Message& message) {
  labels::Attributes attributes = known_keys(message, "edition centre centreDescription subCentre");
  attributes.set_text("Conventions", "CF-1.7");
  attributes.set_text("institution", attributes.text("GRIB_centreDescription"));
  return attributes;
}

labels::Attributes coordinate_attributes(const std::string& name, const std::string& key) {
  const CoordinateMeaning* const known = find_by(kCoordinateMeanings, name, &CoordinateMeaning::name);
  if (!known)
    return {{{"units", "1"}, {"long_name", fmt::format("original GRIB coordinate for key: {}({})", key, name)}}};
  labels::Attributes attributes{
      {{"units", known->units}, {"standard_name", known->standard_name}, {"long_name", known->long_name}}};
  attributes.set_text("positive", known->positive);
  if (attributes.text("units") == kSinceEpoch) attributes.set_text("calendar", "proleptic_gregorian");
  if (name.starts_with("isobaricIn")) attributes.set_text("stored_direction", "decreasing");
  return attributes;
}

}  // namespace spillway::formats::grib
