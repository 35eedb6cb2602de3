#include "apps/models/weather/sphere/analysis.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "apps/models/weather/sphere/shallow_water.h"
#include "engine/core/refusal.h"

namespace spillway::models::sphere {
namespace {

constexpr double kStandardGravity = 9.80665;

/// 2 where the attributes say that it is the element, 1 where only its name does, and otherwise 0.
int likeness(const formats::NetcdfVariable& variable, Element element) {
  static const std::array<std::set<std::string>, 3> described{{
      {"geopotential", "geopotential_height", "geopotentialheight", "heightofthefreesurface"},
      {"eastward_wind", "ucomponentofwind", "u-componentofwind", "zonalwind", "eastwardwind", "u-wind"},
      {"northward_wind", "vcomponentofwind", "v-componentofwind", "meridionalwind", "northwardwind", "v-wind"},
  }};
  static const std::array<std::set<std::string>, 3> named{{
      {"z", "zg", "gh", "hgt", "z500", "h", "phi", "height", "geopotential", "geopotential_height"},
      {"u", "ua", "uwnd", "ugrd", "u500", "u_component_of_wind"},
      {"v", "va", "vwnd", "vgrd", "v500", "v_component_of_wind"},
  }};
  if (variable.shape.size() < 2) return 0;
  const auto kind = static_cast<size_t>(element);
  for (const char* attribute : {"standard_name", "long_name"}) {
    if (described[kind].contains(labels::simplified(variable.attributes.text(attribute)))) return 2;
  }
  return named[kind].contains(labels::simplified(variable.name)) ? 1 : 0;
}

/// What turns stored values into metres or metres a second. Without units, `typical` tells the two heights apart.
double unit_factor(const Snapshot& snapshot, double typical) {
  static const std::map<std::string, double> heights{{"m", 1},
                                                     {"gpm", 1},
                                                     {"meter", 1},
                                                     {"meters", 1},
                                                     {"metre", 1},
                                                     {"metres", 1},
                                                     {"dam", 10},
                                                     {"gpdm", 10},
                                                     {"km", 1000},
                                                     {"m2s-2", 1 / kStandardGravity},
                                                     {"m2/s2", 1 / kStandardGravity},
                                                     {"m2.s-2", 1 / kStandardGravity},
                                                     {"jkg-1", 1 / kStandardGravity},
                                                     {"j/kg", 1 / kStandardGravity}};
  static const std::map<std::string, double> winds{{"", 1},
                                                   {"ms-1", 1},
                                                   {"m.s-1", 1},
                                                   {"m/s", 1},
                                                   {"m/sec", 1},
                                                   {"knots", 1852 / 3600.0},
                                                   {"kt", 1852 / 3600.0},
                                                   {"km/h", 1 / 3.6}};
  const std::string units = snapshot.variable->attributes.text("units");
  const bool is_height = snapshot.element == Element::height;
  if (is_height && units.empty())
    return snapshot.variable->attributes.text("standard_name") == "geopotential" || typical > 3 ? 1 / kStandardGravity
                                                                                                : 1;
  const auto& known = is_height ? heights : winds;
  if (const auto found = known.find(labels::simplified(units)); found != known.end()) return found->second;
  refuse("{} is in '{}', which is not known; give it in {}", snapshot.label(), units,
         is_height ? "m or m2 s-2" : "m s-1");
}

/// Where the circles and meridians of a global grid are stored.
struct StoredGlobe {
  size_t latitude_axis;
  size_t longitude_axis;
  std::vector<std::pair<double, int64_t>> latitudes;  // Degrees and index, ascending, as are the next.
  std::vector<std::pair<double, int64_t>> longitudes;
};

StoredGlobe examine_globe(const formats::NetcdfFile& file, const formats::NetcdfVariable& variable) {
  const auto refuse_grid = [&](const std::string& why) {
    refuse("{}:{} {}; a forecast needs a global latitude-longitude or Gaussian grid", file.path(), variable.name, why);
  };
  if (formats::is_rotated(file, variable)) refuse_grid("is on a rotated-pole grid, whose axes are not geographic");
  std::array<size_t, 2> axes{};
  std::array<std::vector<std::pair<double, int64_t>>, 2> sorted;
  for (const size_t which : {0, 1}) {
    const auto axis = formats::find_axis(file, variable, which == 0 ? labels::Role::latitude : labels::Role::longitude);
    if (!axis || !file.find(variable.dimensions[*axis])) refuse_grid("has no axes of latitude and longitude");
    axes[which] = axis.value();
    for (const double degrees : file.coordinate(variable, variable.dimensions[axes[which]])) {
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
  bool is_global = latitudes[0].first - 1.1 * north_step < -90 && latitudes.back().first + 1.1 * north_step > 90;
  for (size_t i = 1; i < latitudes.size(); ++i) is_global = is_global && latitudes[i].first > latitudes[i - 1].first;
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

/// One level, time and member of the variable.
std::vector<Range> box_of(const Snapshot& snapshot, const StoredGlobe& globe, int64_t member) {
  const formats::NetcdfVariable& variable = *snapshot.variable;
  std::vector<Range> box(variable.shape.size(), {0, 1});
  for (const size_t axis : {globe.latitude_axis, globe.longitude_axis}) box[axis].count = variable.shape[axis];
  for (const auto& [role, index] : {std::pair(labels::Role::time, snapshot.time_index),
                                    {labels::Role::pressure, snapshot.level_index},
                                    {labels::Role::member, member}}) {
    const auto axis = formats::find_axis(*snapshot.file, variable, role);
    if (!axis) continue;
    box[*axis].first = index;
    if (index < variable.shape[*axis]) continue;
    refuse("{} has no ``member={}``; give one from 0 to {}", snapshot.label(), index, variable.shape[*axis] - 1);
  }
  return box;
}

}  // namespace

Analysis::Analysis(const std::vector<std::string>& paths, double level, int64_t member, memory::Host& host)
    : host_(host), level_(level), member_(member) {
  for (const std::string& path : paths) files_.emplace_back(path, host);
  if (snapshots(Element::height).empty()) refuse_without_heights();
}

void Analysis::refuse_without_heights() const {
  std::vector<std::string> paths;
  std::vector<std::string> names;
  for (const formats::NetcdfFile& file : files_) {
    paths.push_back(file.path());
    for (const formats::NetcdfVariable& variable : file.variables()) {
      if (variable.shape.size() < 2 ||
          !(formats::is_rotated(file, variable) || formats::find_axis(file, variable, labels::Role::latitude)))
        continue;
      examine_globe(file, variable);  // A grid that could never do is the more useful thing to be told.
      names.push_back(variable.name);
    }
  }
  refuse("there is no geopotential or geopotential height in {}{}; add a file that has it", list_names(paths),
         names.empty() ? "" : ", only " + list_names(names));
}

std::vector<Snapshot> Analysis::snapshots(Element element) const {
  std::vector<Snapshot> found;
  std::string wrong_levels;
  for (const formats::NetcdfFile& file : files_) {
    int best = 0;
    std::vector<Snapshot> in_file;
    for (const formats::NetcdfVariable& variable : file.variables()) {
      if (likeness(variable, element) == 0) continue;
      const std::vector<double> levels = formats::pressure_levels(file, variable);
      const auto level = std::ranges::find_if(levels, [&](double hpa) { return std::abs(hpa - level_) < 0.01; });
      if (!levels.empty() && level == levels.end()) {
        wrong_levels = fmt::format("{}:{} has no level of {:g} hPa; choose ``level`` from {:g}", file.path(),
                                   variable.name, level_, fmt::join(levels, ", "));
        continue;
      }
      // A variable that names the level beats a surface field of the same kind.
      const int rank = likeness(variable, element) + (levels.empty() ? 0 : 2);
      if (rank <= best) continue;
      best = rank;
      in_file.clear();
      const formats::Times times = formats::times_of(file, variable);
      for (int64_t time = 0; time < std::ssize(times.values); ++time) {
        in_file.push_back({&file, &variable, element, time, level - levels.begin(), times.values[time],
                           times.dates.empty() ? std::nullopt : std::optional(times.dates[time])});
      }
    }
    found.insert(found.end(), in_file.begin(), in_file.end());
  }
  if (found.empty() && !wrong_levels.empty()) refuse(wrong_levels);
  std::ranges::stable_sort(found, [](const Snapshot& a, const Snapshot& b) { return a.date < b.date; });
  return found;
}

GlobalField Analysis::read(const Snapshot& snapshot) const {
  const formats::NetcdfVariable& variable = *snapshot.variable;
  StoredGlobe globe = examine_globe(*snapshot.file, variable);
  const bool is_wind = snapshot.element != Element::height;
  if (is_wind)
    std::erase_if(globe.latitudes, [](const auto& latitude) { return is_at_pole(latitude.first * kDegree); });
  const bool lacks_south = !is_at_pole(globe.latitudes.front().first * kDegree);
  const bool lacks_north = !is_at_pole(globe.latitudes.back().first * kDegree);
  std::vector<double> latitudes(lacks_south ? 1 : 0, -90 * kDegree);
  for (const auto& latitude : globe.latitudes) latitudes.push_back(latitude.first * kDegree);
  if (lacks_north) latitudes.push_back(90 * kDegree);
  GlobalField field(host_.ram, latitudes, globe.longitudes[0].first * kDegree, std::ssize(globe.longitudes), is_wind);

  const int64_t circles = variable.shape[globe.latitude_axis];
  const int64_t meridians = variable.shape[globe.longitude_axis];
  const memory::HostBuffer buffer(host_.ram, circles * meridians * sizeof(double), "reading the analysis");
  const std::span stored(reinterpret_cast<double*>(buffer.bytes().data()), circles * meridians);
  snapshot.file->read(variable, box_of(snapshot, globe, member_), stored);

  constexpr double kScaleHeight = 7400;
  const double factor =
      unit_factor(snapshot, stored[stored.size() / 2] / (kScaleHeight * std::log(1013 / std::min(level_, 990.0))));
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
