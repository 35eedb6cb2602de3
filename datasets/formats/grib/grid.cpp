#include "datasets/formats/grib/grid.h"

#include <fmt/format.h>

#include "datasets/formats/grib/cfgrib_attributes.h"
#include "engine/core/lists.h"

namespace spillway::formats::grib {
namespace {

constexpr std::array<std::string_view, 2> kGridsWithAxes{"regular_ll", "regular_gg"};
constexpr std::array<std::string_view, 6> kGridsOfRows{
    "rotated_ll", "rotated_gg", "lambert", "lambert_azimuthal_equal_area", "albers", "polar_stereographic"};
/// Spherical harmonics have no places, and these grids leave theirs to another file.
constexpr std::array<std::string_view, 5> kGridsWithoutPlaces{"sh", "rotated_sh", "stretched_sh", "unstructured_grid",
                                                              "unknown"};

/// ecCodes sorts all the points to find these, so they are remembered for the next file. Only the thread that has a
/// message comes here.
labels::Values distinct_degrees(const Message& message, const char* key, int64_t count, bool falls) {
  constexpr size_t kMostRemembered = 16;
  static std::map<std::string, labels::Values> known;
  const std::string name = message.text("md5GridSection") + key;
  if (known.contains(name)) return known.at(name);
  std::vector<double> degrees(count);
  message.decode(key, degrees);
  std::ranges::sort(degrees);
  if (falls) std::ranges::reverse(degrees);
  if (known.size() == kMostRemembered) known.clear();
  return known[name] = labels::Values::of(std::move(degrees));
}

GribVariable axis_of_grid(const Message& message, bool is_latitude) {
  const std::string name = is_latitude ? "latitude" : "longitude";
  const int64_t count = message.whole(is_latitude ? "Ny" : "Nx").value_or(0);
  const bool falls = is_latitude ? message.whole("jScansPositively") == 0 : message.whole("iScansNegatively") == 1;
  GribVariable axis{{name, {name}, {count}, ElementType::f64, false, coordinate_attributes(name, "")}};
  axis.values = distinct_degrees(message, is_latitude ? "distinctLatitudes" : "distinctLongitudes", count, falls);
  if (is_latitude && falls && count > 1) axis.attributes.set_text("stored_direction", "decreasing");
  return axis;
}

/// One for each point, which is decoded only when it is needed.
GribVariable degrees_of_points(const GribVariable& field, bool is_latitude) {
  const std::string name = is_latitude ? "latitude" : "longitude";
  auto fields = std::make_shared<Fields>(*field.fields);
  fields->key = is_latitude ? "latitudes" : "longitudes";
  fields->has_alternating_rows = false;
  return {{name, field.dimensions, field.shape, ElementType::f64, false, coordinate_attributes(name, "")}, {}, fields};
}

}  // namespace

Hypercube field_on_grid(const Message& message, FieldPlace place, size_t bytes) {
  const std::string type = message.text("gridType");
  const int64_t points = message.whole("numberOfPoints").value_or(0);
  const bool has_axes = contains(kGridsWithAxes, type);
  const bool has_rows = has_axes || contains(kGridsOfRows, type);
  Hypercube field{
      {{variable_name(message), {"values"}, {points}, ElementType::f32, false, variable_attributes(message)}}, {}};
  GribVariable& data = field.data;
  if (has_rows) {
    data.dimensions = {has_axes ? "latitude" : "y", has_axes ? "longitude" : "x"};
    data.shape = {message.whole("Ny").value_or(0), message.whole("Nx").value_or(0)};
    if (data.shape[0] <= 0 || points % data.shape[0] != 0 || points / data.shape[0] != data.shape[1])
      message.refuse_damaged(fmt::format("has {} points on a grid of {}", points, format_shape(data.shape)));
    if (message.whole("jPointsAreConsecutive") == 1) {
      std::ranges::reverse(data.dimensions);
      std::ranges::reverse(data.shape);
    }
  }
  data.fields =
      std::make_shared<Fields>(Fields{.grid = data.shape,
                                      .grid_checksum = message.text("md5GridSection"),
                                      .has_alternating_rows = has_rows && message.whole("alternativeRowScanning") == 1,
                                      .packing = message.text("packingType"),
                                      .longest_bytes = bytes,
                                      .places = {{0, place}}});
  if (contains(kGridsWithoutPlaces, type)) return field;
  for (const bool is_latitude : {true, false})
    field.coordinates.push_back(has_axes ? axis_of_grid(message, is_latitude) : degrees_of_points(data, is_latitude));
  return field;
}

}  // namespace spillway::formats::grib
