#include "apps/jobs/compute/selection.h"

#include <cmath>

#include "apps/jobs/compute/indexing.h"
#include "datasets/labels/lookup.h"
#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using labels::Coordinate;

const Coordinate* closest_coordinate(const labels::Labels& array, const std::string& name) {
  const labels::Role role = labels::role_by_name(name);
  const std::optional<size_t> axis = array.find_axis(name);
  const Coordinate* found = array.find(name);
  if (axis && (!found || found->axes.empty())) found = array.index_of(*axis);
  const Coordinate* const by_role = role == labels::Role::other ? nullptr : array.find(role);
  if (!found) return !axis || (by_role && by_role->axes == std::vector{*axis}) ? by_role : nullptr;
  // An axis may only number its places, and leave their meaning to another coordinate.
  for (const Coordinate& other : array.coordinates) {
    const bool says_more = other.axes == found->axes && other.role() == role && !other.units().empty();
    if (role != labels::Role::other && says_more && (found->units().empty() || found->role() != role)) return &other;
  }
  return found;
}

/// The coordinate that a name in a selection means, or null. Degrees about a rotated pole never stand for true ones.
const Coordinate* coordinate_named(const labels::Labels& array, const std::string& name) {
  const Coordinate* const found = closest_coordinate(array, name);
  const labels::Role role = labels::role_by_name(name);
  if (!found || found->name == name || role > labels::Role::latitude || !found->is_rotated()) return found;
  for (const Coordinate& other : array.coordinates) {
    if (other.role() == role && !other.is_rotated()) return &other;
  }
  refuse("the grid has only '{}', which is about a rotated pole; select by that name if it is meant", found->name);
}

/// Longitudes that were gathered across the file's seam go on rising.
void renumber(Coordinate& longitudes, labels::Number west) {
  const labels::Number circle = 360 / longitudes.to_usual_units().scale;
  const labels::Number start = (west >= 180 ? west - 360 : west) / 360 * circle - circle * 1e-6L;
  const auto shifted = [centres = longitudes.values, start, circle](const labels::Values& values) {
    const int64_t each = values.size() / centres.size();
    return labels::Values(
        values.shape, values.type == ElementType::f32 ? values.type : ElementType::f64,
        [=](int64_t index) { return values[index] - circle * std::floor((centres[index / each] - start) / circle); });
  };
  if (longitudes.bounds) longitudes.bounds->values = shifted(longitudes.bounds->values);
  longitudes.values = shifted(longitudes.values);
  longitudes.attributes.erase({"valid_range", "valid_min", "valid_max"});
}

Labelled selected(const Labelled& array, const Coordinate& coordinate, const labels::FoundPlaces& found) {
  const size_t axis = coordinate.axes[0];
  if (found.is_single) {
    std::vector<Subscript> subscripts(axis);
    subscripts.push_back({Subscript::Kind::index, found.picks[0]});
    return subscript(array, subscripts);
  }
  Labelled result = pick(array, axis, found.picks);
  if (!found.west) return result;
  renumber(*find_by(result.notes.coordinates, coordinate.name, &Coordinate::name), *found.west);
  // It is no slice of the file's axis, to be paired with others by position.
  if (std::string& origin = result.notes.axes[axis].origin; !origin.empty())
    origin += fmt::format(" from {}", static_cast<double>(*found.west));
  return result;
}

/// Stations and curvilinear grids have no axis for latitude or longitude alone, so the two are looked for together.
void select_nearest_point(const std::vector<std::string>& entries, Labelled& array) {
  std::map<labels::Role, std::pair<Coordinate, std::string>> wanted;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    const Coordinate* const named = coordinate_named(array.notes, entry.substr(0, equals));
    if (named && equals != std::string::npos && named->role() <= labels::Role::latitude && !named->values.is_text())
      wanted[named->role()] = {labels::held_still(array.notes, *named), entry.substr(equals + 1)};
  }
  if (wanted.size() < 2) return;
  const auto& [latitude, north] = wanted[labels::Role::latitude];
  const auto& [longitude, east] = wanted[labels::Role::longitude];
  if (latitude.axes.empty() || latitude.axes != longitude.axes) return;
  const std::optional<int64_t> point = labels::nearest_point(latitude, north, longitude, east);
  if (!point) return;
  std::vector<Subscript> subscripts(array.shape().size());
  const Shape& lengths = latitude.values.shape;
  for (size_t own = 0; own < lengths.size(); ++own)
    subscripts[latitude.axes[own]] = {Subscript::Kind::index, *point / strides_of(lengths)[own] % lengths[own]};
  for (const Coordinate* still : {&latitude, &longitude})
    *find_by(array.notes.coordinates, still->name, &Coordinate::name) = *still;
  array = subscript(array, subscripts);
}

void select_entry(const std::string& name, const std::string& text, bool nearest,
                  std::map<std::string, Labelled>& arrays) {
  std::vector<std::string> known;
  std::vector<Coordinate> single;
  bool is_used = false;
  for (auto& [input, array] : arrays) {
    for (const std::string& axis : array.notes.axis_names()) known.push_back(axis);
    const Coordinate* const coordinate = coordinate_named(array.notes, name);
    if (!coordinate && array.notes.find_axis(name))
      refuse("names an axis that has no coordinates; select by position in an expression, as in a[0:10]");
    if (!coordinate) continue;
    if (coordinate->axes.size() > 1)
      refuse(
          "names '{}', which lies along several axes; give a latitude and a longitude with ``nearest=true``, or give "
          "it as an input of its own and select with where",
          coordinate->name);
    if (coordinate->axes.empty()) {
      single.push_back(*coordinate);
      continue;
    }
    array = selected(array, *coordinate, labels::look_up(*coordinate, text, nearest));
    is_used = true;
  }
  if (is_used) return;
  // Inputs that hold one level or one time must hold the one that is asked for.
  for (const Coordinate& coordinate : single) labels::look_up(coordinate, text, nearest);
  if (!single.empty()) return;
  refuse("cannot be applied: no input has an axis '{}'; {}{}", name, suggest(name, known),
         known.empty() ? "only NetCDF and HDF5 files name their axes" : "there are " + list_names(known));
}

}  // namespace

Labelled select_each(const Labelled& array, const std::string& name, const std::vector<std::string>& texts,
                     bool nearest) {
  const Coordinate* const coordinate = coordinate_named(array.notes, name);
  if (!coordinate || coordinate->axes.size() != 1 || texts.empty())
    refuse("a list needs at least one value, of a coordinate along one axis; '{}' does not fit", name);
  Picks picks;
  for (const std::string& text : texts) {
    try {
      const Picks found = labels::look_up(*coordinate, text, nearest).picks;
      for (int64_t index = 0; index < found.size(); ++index) picks.add(found[index]);
    } catch (const InputError& error) {
      refuse("{}={} {}", name, text, error.message());
    }
  }
  return pick(array, coordinate->axes[0], picks);
}

void select_by_coordinates(const Selection& selection, std::map<std::string, Labelled>& arrays) {
  if (selection.nearest) {
    for (auto& [input, array] : arrays) select_nearest_point(selection.entries, array);
  }
  for (const std::string& entry : selection.entries) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) refuse("``sel={}`` is not understood; write it like level=500,lat=30:60", entry);
    try {
      select_entry(entry.substr(0, equals), entry.substr(equals + 1), selection.nearest, arrays);
    } catch (const InputError& error) {
      refuse("``sel={}``{} {}", entry, std::string_view(error.message()).starts_with("the ") ? ":" : "",
             error.message());
    }
  }
}

}  // namespace spillway::jobs
