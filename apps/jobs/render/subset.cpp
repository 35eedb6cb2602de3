#include "apps/jobs/render/subset.h"

#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// Its own coordinate, or else an auxiliary one along it, or else the numbers of its cells.
labels::Coordinate places_along(const labels::StoredArray& array, size_t axis) {
  const labels::Labels& notes = array.notes;
  if (const labels::Coordinate* const own = notes.own_coordinate(axis)) return *own;
  for (const labels::Coordinate& other : notes.coordinates) {
    if (other.axes == std::vector{axis} && other.role() <= labels::Role::pressure) return other;
  }
  if (const labels::Coordinate* const index = notes.index_of(axis)) return *index;
  const bool is_named = axis < notes.axes.size() && !notes.axes[axis].name.empty();
  return {is_named ? notes.axes[axis].name : fmt::format("dim_{}", axis),
          {axis},
          {{array.info().shape[axis]}, ElementType::i64, [](int64_t index) { return index; }}};
}

/// The cells of a range, or the one that holds a value. Levels, dates, names and groups must be met exactly.
Picks cells_meant(const labels::Coordinate& places, const std::string& text, bool nearest) {
  const bool is_exact = places.values.is_text() || places.role() == labels::Role::pressure || places.time_scale() ||
                        names_a_statistic(places.name);
  const labels::FoundPlaces found = labels::look_up(places, text, nearest || !is_exact);
  const int64_t cell = found.picks[0];
  const int64_t last = places.values.size() - 1;
  if (is_exact || nearest || !found.is_single || (cell > 0 && cell < last)) return found.picks;

  // A value beyond the grid is nearest to its end too. Places a little over half a cell beyond the ends catch those.
  const labels::Number end = places.values[cell];
  labels::Number step = end - places.values[cell == 0 ? std::min<int64_t>(1, last) : last - 1];
  const bool is_circle = places.role() == labels::Role::longitude && places.to_usual_units().is_identity();
  if (is_circle) step = std::remainder(step, 360);
  labels::Coordinate rim = places;
  rim.values = labels::Values::of({static_cast<double>(end), static_cast<double>(end + 1.02L * step)});
  if (labels::look_up(rim, text, last > 0).picks[0] == 0) return found.picks;
  const auto [least, greatest] = std::minmax({places.values[0], places.values[last]});
  refuse("is outside the grid; give a value from {:g} to {:g}", least, greatest);
}

/// xarray sorts the seasons by their names.
Picks in_order_of_the_year(const labels::Values& seasons) {
  const std::string_view year = "DJFMAMJJASONDJF";
  std::multimap<size_t, int64_t> places;
  for (int64_t place = 0; place < seasons.size(); ++place) places.emplace(year.find(seasons.text(place)), place);
  Picks picks;
  for (const auto& [month, place] : places) picks.add(place);
  return picks;
}

/// A region across the seam may be stored as 0 to 40 and then 320 to 359. It begins after that gap.
Picks from_the_widest_gap(const labels::Values& longitudes) {
  const int64_t count = longitudes.size();
  const labels::Number seam = 360 - std::abs(longitudes[count - 1] - longitudes[0]);
  std::pair<labels::Number, int64_t> widest{1.5L * seam, 0};
  for (int64_t place = 1; place < count && seam > 1e-3; ++place) {
    const labels::Number step = longitudes[place] - longitudes[place - 1];
    if (step * (longitudes[count - 1] - longitudes[0]) < 0) return {0, count};  // They start again by themselves.
    widest = std::max(widest, {std::abs(step), place});
  }
  Picks picks(widest.second, count - widest.second);
  for (int64_t place = 0; place < widest.second; ++place) picks.add(place);
  return picks;
}

Picks in_natural_order(const labels::Coordinate& places) {
  if (places.values.is_text())
    return places.name == "season" ? in_order_of_the_year(places.values) : Picks(0, places.values.size());
  const bool is_circle = places.role() == labels::Role::longitude && !places.units().ends_with('m');
  return is_circle ? from_the_widest_gap(places.in_usual_units()) : Picks(0, places.values.size());
}

/// A value or a range of latitudes or longitudes, as the user spelt it.
struct TypedAngles {
  /// It is looked up on a fine scale of the whole Earth, and so is read exactly as on a regular grid.
  TypedAngles(const std::string& name, const std::string& text) {
    constexpr int64_t kMarksPerDegree = 500;
    const bool is_latitude = name == "lat";
    const int64_t half = (is_latitude ? 90 : 180) * kMarksPerDegree;
    const labels::Values marks({2 * half + (is_latitude ? 1 : 0)}, ElementType::f64, [half](int64_t mark) {
      return static_cast<labels::Number>(mark - half) / kMarksPerDegree;
    });
    try {
      const labels::FoundPlaces found = labels::look_up({name, {0}, marks}, text.empty() ? ":" : text, true);
      first = static_cast<double>(marks[found.picks[0]]);
      width = static_cast<double>(found.picks.size() - 1) / kMarksPerDegree;
    } catch (const InputError&) {
      refuse("``sel={}={}`` is not understood; give degrees, as in {}=45 or {}=30:60", name, text, name, name);
    }
  }

  bool has(double angle) const {
    return angle - first - 360 * std::floor((angle - first + 1e-3) / 360) <= width + 2e-3;
  }

  double first = 0;
  double width = 0;
};

}  // namespace

bool names_a_statistic(const std::string& name) {
  return contains(std::array{"month", "season", "year", "dayofyear", "hour", "quantile"}, name);
}

Subset::Subset(labels::StoredArray& whole, const Request& request)
    : array(whole), times(whole), cell_places(CellPlaces::of(whole.notes)), is_narrowed_(whole.info().shape.size()) {
  const Shape& shape = array.info().shape;
  if (element_count(shape) == 0) refuse(array.info().label + " is empty; name a field that has values");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    labels::Coordinate& own = places.emplace_back(places_along(array, axis));
    picks.push_back(in_natural_order(own));
    if (times.axes() != std::vector{axis} || !times.coordinate().time_scale() || names_a_statistic(own.name)) continue;
    own = times.coordinate();
    own.axes = {axis};
  }

  std::map<labels::Role, std::string> region;
  bool has_latitudes = false;
  for (const std::string& entry : request.entries) {
    const std::vector<std::string> sides = split_list(entry, '=');
    if (sides.size() != 2) refuse("``sel={}`` is not understood; write it like level=500,lat=30:60", entry);
    has_latitudes = has_latitudes || labels::role_by_name(sides[0]) == labels::Role::latitude;
    if (!names_true_angle(sides[0])) {
      select(sides[0], sides[1], request.nearest);
    } else if (!region.emplace(labels::role_by_name(sides[0]), sides[1]).second) {
      refuse("``sel`` names {} twice; give it once", sides[0]);
    }
  }
  if (request.pole != 0 && !has_latitudes) {
    const std::string cap = request.pole > 0 ? "20:90" : "-90:-20";
    const std::optional<size_t> axis = array.notes.find_axis("lat");
    if (cell_places) region[labels::Role::latitude] = cap;
    if (!cell_places && axis && !is_narrowed_[*axis]) select_cap(*axis, cap);
  }
  if (!region.empty()) select_region(region[labels::Role::latitude], region[labels::Role::longitude]);
  if (!request.time.empty()) select_time(request.time);
}

bool Subset::is_like_time(size_t axis) const {
  return contains(times.axes(), axis) || names_a_statistic(places[axis].name);
}

int64_t Subset::time_at(const Shape& position) const {
  int64_t time = 0;
  for (const size_t axis : times.axes()) time = time * array.info().shape[axis] + position[axis];
  return time;
}

bool Subset::names_true_angle(const std::string& name) const {
  return cell_places && labels::role_by_name(name) <= labels::Role::latitude;
}

void Subset::narrow(size_t axis, const Picks& kept) {
  if (is_narrowed_[axis])
    refuse("{} is chosen twice; choose it once, with ``sel`` or with ``time``", places[axis].name);
  is_narrowed_[axis] = true;
  picks[axis] = kept;
}

void Subset::select(const std::string& name, const std::string& text, bool nearest) {
  const labels::Role role = labels::role_by_name(name);
  const labels::Coordinate* named = array.notes.find(name);
  if (!named || named->axes.size() > 1) named = find_by(places, name, &labels::Coordinate::name);
  if (const std::optional<size_t> axis = array.notes.find_axis(name); axis && (!named || named->axes.empty()))
    named = &places[*axis];
  if (!named && role != labels::Role::other) named = array.notes.find(role);
  if (!named || named->axes.size() > 1) {
    const auto names = collect(places, &labels::Coordinate::name);
    refuse("``sel={}={}`` names no axis of {}; {}it has {}", name, text, array.info().label, suggest(name, names),
           list_names(names));
  }
  Picks kept;
  try {
    kept = cells_meant(*named, text, nearest);
  } catch (const InputError& error) {
    refuse("``sel={}={}`` {}", name, text, error.message());
  }
  if (!named->axes.empty()) narrow(named->axes[0], kept);  // A single level need only be the one that is asked for.
}

void Subset::select_cap(size_t axis, const std::string& latitudes) {
  Picks kept;
  try {
    kept = labels::look_up(places[axis], latitudes, false).picks;
  } catch (const InputError&) {
    refuse("{} has no latitudes within 70° of that pole; choose another ``projection``", array.info().label);
  }
  narrow(axis, kept);
}

/// Keeps the smallest block of rows and columns that holds the region.
void Subset::select_region(const std::string& latitudes, const std::string& longitudes) {
  const TypedAngles lat("lat", latitudes);
  const TypedAngles lon("lon", longitudes);
  if (lat.width == 0 && lon.width == 0) return select_point({lon.first, lat.first});
  if (lat.width == 0 || lon.width == 0)
    refuse(
        "the rows of {} do not follow the parallels; give ``sel`` both a latitude and a longitude, or ranges, or name "
        "one of the grid's own axes",
        array.info().label);
  south = lat.first;
  north = lat.first + lat.width;
  const std::vector<size_t>& axes = cell_places->axes();
  const Shape& shape = array.info().shape;
  std::array<int64_t, 2> first{INT64_MAX, INT64_MAX};
  std::array<int64_t, 2> last{-1, -1};
  Shape position(shape.size());
  for (int64_t cell = 0; cell < shape[axes[0]] * shape[axes[1]]; ++cell) {
    position[axes[0]] = cell / shape[axes[1]];
    position[axes[1]] = cell % shape[axes[1]];
    const LonLat place = cell_places->at(position);
    for (size_t own = 0; own < 2 && lat.has(place.lat) && lon.has(place.lon); ++own) {
      first[own] = std::min(first[own], position[axes[own]]);
      last[own] = std::max(last[own], position[axes[own]]);
    }
  }
  if (last[0] < 0) refuse("{} has no cell in that region; choose another with ``sel``", array.info().label);
  for (size_t own = 0; own < 2; ++own) narrow(axes[own], {first[own], last[own] - first[own] + 1});
}

void Subset::select_point(LonLat place) {
  const std::vector<size_t>& axes = cell_places->axes();
  const Shape& shape = array.info().shape;
  const auto place_of = [&](int64_t first, int64_t second) {
    Shape position(shape.size());
    position[axes[0]] = first;
    position[axes[1]] = second;
    return cell_places->at(position).vector();
  };
  const EarthVector wanted = place.vector();
  std::tuple<double, int64_t, int64_t> best{-2, 0, 0};
  for (int64_t first = 0; first < shape[axes[0]]; ++first) {
    for (int64_t second = 0; second < shape[axes[1]]; ++second) {
      if (const double closeness = dot(place_of(first, second), wanted); closeness > get<0>(best))
        best = {closeness, first, second};
    }
  }
  // Within the grid, no place is as far from its cell as the cell's diagonal neighbour is.
  const auto [closeness, first, second] = best;
  const auto beside = [&](int64_t cell, size_t own) {
    return cell > 0 ? cell - 1 : std::min<int64_t>(1, shape[axes[own]] - 1);
  };
  if (closeness < dot(place_of(first, second), place_of(beside(first, 0), beside(second, 1))))
    refuse("{} has no cell at lat={:g}, lon={:g}; choose another place with ``sel``", array.info().label, place.lat,
           place.lon);
  narrow(axes[0], {first, 1});
  narrow(axes[1], {second, 1});
}

void Subset::select_time(const std::string& text) {
  const std::string& label = array.info().label;
  for (size_t axis = 0; axis < places.size() && times.axes().empty(); ++axis) {
    if (is_like_time(axis)) return narrow(axis, {picks[axis][labels::pick_time(places[axis], text, label)], 1});
  }
  Box box = whole_box(array.info().shape);
  times.select(labels::pick_time(times.coordinate(), text, label), box);
  for (const size_t axis : times.axes()) narrow(axis, {box[axis].first, 1});
}

}  // namespace spillway::jobs
