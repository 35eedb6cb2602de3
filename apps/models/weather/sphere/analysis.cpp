#include "apps/models/weather/sphere/analysis.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "apps/models/weather/sphere/shallow_water.h"
#include "datasets/catalog/open_array.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::models::sphere {
namespace {

/// Where the circles and meridians of a global grid are stored.
struct StoredGlobe {
  size_t latitude_axis;
  size_t longitude_axis;
  std::vector<std::pair<double, int64_t>> latitudes;  // Degrees and index, ascending, as are the next.
  std::vector<std::pair<double, int64_t>> longitudes;
};

bool is_rotated(const labels::Labels& notes) {
  return std::ranges::any_of(notes.coordinates,
                             [](const labels::Coordinate& coordinate) {
                               return coordinate.is_rotated() ||
                                      coordinate.attributes.text("grid_mapping_name").starts_with("rotated");
                             }) ||
         notes.attributes.text("grid_mapping").starts_with("rotated");
}

StoredGlobe examine_globe(const labels::Labels& notes, const std::string& label) {
  const auto refuse_grid = [&](const std::string& why) {
    refuse("{} {}; a forecast needs a global latitude-longitude or Gaussian grid", label, why);
  };
  if (is_rotated(notes)) refuse_grid("is on a rotated-pole grid, whose axes are not geographic");
  std::array<size_t, 2> axes{};
  std::array<std::vector<std::pair<double, int64_t>>, 2> sorted;
  for (const size_t which : {0, 1}) {
    const auto along = std::ranges::find_if(notes.coordinates, [&](const labels::Coordinate& coordinate) {
      return coordinate.role() == (which == 0 ? labels::Role::latitude : labels::Role::longitude) &&
             coordinate.axes.size() == 1 && !coordinate.values.is_text() &&
             (which == 0 || coordinate.axes[0] != axes[0]);
    });
    if (along == notes.coordinates.end()) refuse_grid("has no axes of latitude and longitude");
    axes[which] = along->axes[0];
    for (const double degrees : along->in_usual_units().all()) {
      if (!(std::abs(degrees) < (which == 0 ? 90.001 : 721))) refuse_grid("has coordinates that are not degrees");
      sorted[which].emplace_back(degrees, std::ssize(sorted[which]));
    }
    if (sorted[which].size() < 5) refuse_grid("has fewer than 5 latitudes or longitudes");
    std::ranges::sort(sorted[which]);
  }
  auto& [latitudes, longitudes] = sorted;
  if (std::abs(longitudes.back().first - longitudes[0].first - 360) < 1e-3)
    longitudes.pop_back();  // It repeats the first.

  const double east_step = 360 / static_cast<double>(longitudes.size());
  const double north_step = (latitudes.back().first - latitudes[0].first) / static_cast<double>(latitudes.size() - 1);
  bool is_global = latitudes[0].first - 1.1 * north_step < -90 && latitudes.back().first + 1.1 * north_step > 90 &&
                   std::ranges::adjacent_find(latitudes, {}, &std::pair<double, int64_t>::first) == latitudes.end();
  for (size_t i = 0; i < longitudes.size(); ++i) {
    is_global = is_global && std::abs(longitudes[i].first - longitudes[0].first - static_cast<double>(i) * east_step) <
                                 0.05 * east_step;
  }
  if (!is_global) {
    refuse_grid(fmt::format("is regional or uneven: it covers latitudes {:g} to {:g} and longitudes {:g} to {:g}",
                            latitudes[0].first, latitudes.back().first, longitudes[0].first, longitudes.back().first));
  }
  return {axes[0], axes[1], latitudes, longitudes};
}

/// Some files do not list their one step among a variable's coordinates.
void add_unlisted_step(labels::ArrayFile& file, labels::Labels& notes, memory::Host& host) {
  if (notes.find(labels::Role::lead) || !contains(file.names(), "step")) return;
  const std::shared_ptr<labels::StoredArray> step = file.open("step");
  if (element_count(step->info().shape) != 1) return;
  std::vector<double> value(1);
  step->read_doubles(whole_box(step->info().shape), value, host);
  notes.coordinates.push_back({"step", {}, labels::Values::of(value), step->notes.attributes});
}

/// ERA5 has its final and its early release along an axis `expver`, and at each time only one of them has values.
void read_either_release(labels::StoredArray& array, Box box, std::span<double> out, memory::Host& host) {
  const std::optional<size_t> axis = array.notes.find_axis("expver");
  array.read_doubles(box, out, host);
  while (axis && box[*axis].end() < array.info().shape[*axis] &&
         std::ranges::all_of(out, [](double value) { return std::isnan(value); })) {
    ++box[*axis].first;
    array.read_doubles(box, out, host);
  }
}

void add_snapshots(const std::shared_ptr<const AnalysisField>& field, std::vector<Snapshot>& found) {
  const ValidTimes& times = field->times;
  if (!times.doubt().empty()) refuse("{} {}", field->label(), times.doubt());
  const std::optional<labels::TimeScale> scale = times.coordinate().time_scale();
  for (int64_t time = 0; time < times.size(); ++time) {
    const auto date = static_cast<double>(scale ? scale->seconds(times.coordinate().values[time]) : NAN);
    found.push_back({field, time, std::isnan(date) ? std::nullopt : std::optional(date)});
  }
}

}  // namespace

labels::Calendar Snapshot::calendar() const {
  return labels::calendar_named(field->times.coordinate().attributes.text("calendar"))
      .value_or(labels::Calendar::standard);
}

void require_same_calendar(const Snapshot& first, const Snapshot& second) {
  if (first.calendar() == second.calendar() || (is_real(first.calendar()) && is_real(second.calendar()))) return;
  refuse("{} and {} are on different calendars; give files that share one", first.label(), second.label());
}

Analysis::Analysis(const std::vector<std::string>& paths, double level, int64_t member, memory::Host& host)
    : host_(host), level_(level), member_(member) {
  for (const std::string& path : paths) survey(path);
  if (snapshots(Element::height).empty()) refuse_without_heights(paths);
}

void Analysis::survey(const std::string& path) {
  const std::unique_ptr<labels::ArrayFile> file = catalog::open_array_file(catalog::ArrayName(path), host_);
  for (const std::string& name : file->fields()) {
    std::shared_ptr<labels::StoredArray> array;
    try {
      array = file->open(name);
    } catch (const InputError&) {
      if (likeness_of(name, {})) throw;
      unreadable_.push_back(fmt::format("{}:{} (unreadable)", path, name));
    }
    if (!array || array->info().shape.size() < 2) continue;
    const std::optional<Likeness> likeness = likeness_of(name, array->notes.attributes);
    if (!likeness) continue;
    add_unlisted_step(*file, array->notes, host_);
    fields_.push_back(std::make_shared<AnalysisField>(AnalysisField{
        path, name, array, *likeness, level_of(name, array->notes, likeness->element), ValidTimes(*array)}));
  }
}

void Analysis::refuse_without_heights(const std::vector<std::string>& paths) const {
  std::vector<std::string> names = unreadable_;
  for (const std::string& path : paths) {
    const std::unique_ptr<labels::ArrayFile> file = catalog::open_array_file(catalog::ArrayName(path), host_);
    for (const std::string& name : file->fields()) {
      if (contains(unreadable_, fmt::format("{}:{} (unreadable)", path, name))) continue;
      const std::shared_ptr<labels::StoredArray> array = file->open(name);
      if (!array || array->info().shape.size() < 2 || !array->notes.find(labels::Role::latitude)) continue;
      // A grid that could never do is the more useful thing to be told.
      examine_globe(array->notes, fmt::format("{}:{}", path, name));
      names.push_back(name);
    }
  }
  refuse("there is no geopotential or geopotential height at {:g} hPa in {}{}; add a file that has it", level_,
         list_names(paths), names.empty() ? "" : ", only " + list_names(names));
}

Analysis::Fields Analysis::on_level(Element element) const {
  Fields stated;
  Fields unstated;
  std::vector<std::string> elsewhere;
  std::set<double> other_levels;
  for (const std::shared_ptr<const AnalysisField>& field : fields_) {
    if (field->likeness.element != element || field->level.kind == Level::Kind::other) continue;
    if (field->level.kind == Level::Kind::unstated) {
      unstated.push_back(field);
    } else if (field->level.find(level_)) {
      stated.push_back(field);
    } else {
      elsewhere.push_back(field->label());
      other_levels.insert(field->level.pressures.begin(), field->level.pressures.end());
    }
  }
  if (!stated.empty()) return stated;
  if (!elsewhere.empty()) {
    refuse("{} {} no level of {:g} hPa; choose ``level`` from {:g}", list_names(elsewhere),
           elsewhere.size() == 1 ? "has" : "have", level_, fmt::join(other_levels, ", "));
  }
  // Beside heights that have an axis of levels, a wind without one is most likely that of the surface.
  const auto has_levels = [](const auto& field) {
    return field->likeness.element == Element::height && field->level.axis;
  };
  return element != Element::height && std::ranges::any_of(fields_, has_levels) ? Fields() : unstated;
}

std::vector<Snapshot> Analysis::snapshots(Element element) const {
  Fields fields = on_level(element);
  std::ranges::stable_sort(fields, std::greater(), [](const auto& field) { return field->likeness.rank; });
  std::vector<Snapshot> found;
  std::set<std::string> paths;
  for (const std::shared_ptr<const AnalysisField>& field : fields) {
    // Without a level to go by, only the likeliest variables count.
    if (field->level.kind == Level::Kind::unstated && field->likeness.rank < fields[0]->likeness.rank) break;
    if (paths.insert(field->path).second) add_snapshots(field, found);
  }
  const auto dated = std::ranges::find_if(found, [](const Snapshot& snapshot) { return snapshot.date.has_value(); });
  for (const Snapshot& snapshot : found) {
    if (snapshot.date) require_same_calendar(*dated, snapshot);
  }
  // Of the forecasts that are valid at one time, the shortest is the best.
  std::ranges::stable_sort(found, {}, [](const Snapshot& snapshot) {
    return std::pair(snapshot.date.value_or(INFINITY),
                     snapshot.date ? std::fmax(snapshot.field->times.lead(snapshot.time), 0) : 0);
  });
  return found;
}

std::vector<std::string> Analysis::passed_over() const {
  std::vector<std::string> names = unreadable_;
  for (const std::shared_ptr<const AnalysisField>& field : fields_) {
    if (field->likeness.element != Element::height) names.push_back(field->label());
  }
  return names;
}

std::optional<size_t> AnalysisField::member_axis() const {
  const labels::Labels& notes = array->notes;
  for (size_t axis = 0; axis < notes.axes.size(); ++axis) {
    if (notes.role_of(axis) == labels::Role::member || notes.axes[axis].name.starts_with("ensemble")) return axis;
  }
  return std::nullopt;
}

/// One level, time and member of the variable.
Box Analysis::box_of(const Snapshot& snapshot, std::array<size_t, 2> horizontal) const {
  const AnalysisField& field = *snapshot.field;
  const labels::Labels& notes = field.array->notes;
  Box box = whole_box(field.array->info().shape);
  field.times.select(snapshot.time, box);
  if (field.level.axis) box[*field.level.axis] = {field.level.find(level_).value(), 1};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (contains(horizontal, axis)) continue;
    const std::string& name = notes.axes[axis].name;
    if (axis == field.member_axis()) {
      if (member_ >= box[axis].count)
        refuse("{} has no ``member={}``; give one from 0 to {}", field.label(), member_, box[axis].count - 1);
      box[axis].first = member_;
    } else if (box[axis].count == 0 || (box[axis].count > 1 && name != "expver")) {
      refuse(
          "{} has {} places along '{}', which is not known as a time, a pressure or a member; choose one with "
          "'spillway convert'",
          field.label(), box[axis].count, name);
    }
    box[axis].count = 1;
  }
  return box;
}

GlobalField Analysis::read(const Snapshot& snapshot) const {
  labels::StoredArray& array = *snapshot.field->array;
  StoredGlobe globe = examine_globe(array.notes, snapshot.label());
  const bool is_wind = snapshot.field->likeness.element != Element::height;
  if (is_wind)
    std::erase_if(globe.latitudes, [](const auto& latitude) { return is_at_pole(latitude.first * kDegree); });
  const bool lacks_south = !is_at_pole(globe.latitudes.front().first * kDegree);
  const bool lacks_north = !is_at_pole(globe.latitudes.back().first * kDegree);
  std::vector<double> latitudes(lacks_south ? 1 : 0, -90 * kDegree);
  for (const auto& latitude : globe.latitudes) latitudes.push_back(latitude.first * kDegree);
  if (lacks_north) latitudes.push_back(90 * kDegree);
  GlobalField field(host_.ram, latitudes, globe.longitudes[0].first * kDegree, std::ssize(globe.longitudes), is_wind);

  const int64_t circles = array.info().shape[globe.latitude_axis];
  const int64_t meridians = array.info().shape[globe.longitude_axis];
  const memory::HostBuffer buffer(host_.ram, circles * meridians * sizeof(double), "reading the analysis");
  const std::span stored(reinterpret_cast<double*>(buffer.bytes().data()), circles * meridians);
  read_either_release(array, box_of(snapshot, {globe.latitude_axis, globe.longitude_axis}), stored, host_);

  constexpr double kScaleHeight = 7400;
  const double factor =
      unit_factor(snapshot.label(), array.notes.attributes, is_wind,
                  stored[stored.size() / 2] / (kScaleHeight * std::log(1013 / std::min(level_, 990.0))));
  size_t j = lacks_south ? 1 : 0;
  for (const auto& [north, circle] : globe.latitudes) {
    for (int64_t i = 0; i < field.longitudes(); ++i) {
      const auto [east, meridian] = globe.longitudes[i];
      field(j, i) = factor * stored[globe.latitude_axis < globe.longitude_axis ? circle * meridians + meridian
                                                                               : meridian * circles + circle];
      if (std::isfinite(field(j, i))) continue;
      refuse("{} has no value at latitude {:g}, longitude {:g}; fill the gaps, or choose a ``level`` above the ground",
             snapshot.label(), north, east);
    }
    ++j;
  }
  if (lacks_south && !is_wind) field.close_pole(false);
  if (lacks_north && !is_wind) field.close_pole(true);
  return field;
}

}  // namespace spillway::models::sphere
