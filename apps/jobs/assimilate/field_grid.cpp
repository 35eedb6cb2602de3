// What a variable's labels say of its axes.
#include "apps/jobs/assimilate/field_grid.h"

#include "apps/models/weather/valid_times.h"
#include "datasets/labels/matching.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using labels::Coordinate;
using labels::Role;

double rounding_of(const Coordinate& coordinate) { return coordinate.values.type == ElementType::f32 ? 2e-7 : 1e-13; }

std::optional<size_t> axis_of(const Coordinate& coordinate) {
  return coordinate.axes.empty() ? std::nullopt : std::optional(coordinate.axes[0]);
}

/// Of those that are neither about a rotated pole nor in metres, the one with the most axes.
const Coordinate* true_angle(const labels::Labels& labels, Role role) {
  const Coordinate* found = nullptr;
  for (const Coordinate& one : labels.coordinates) {
    if (one.role() != role || one.is_rotated() || one.values.is_text() || one.units().ends_with('m')) continue;
    if (!found || one.axes.size() > found->axes.size()) found = &one;
  }
  return found;
}

bool is_vertical(const Coordinate& one) {
  const std::array names{"z", "height", "depth", "altitude", "bottomtop", "k"};
  return one.axes.size() <= 1 && one.kind == Coordinate::Kind::place && !one.values.is_text() &&
         (one.role() == Role::pressure || one.attributes.text("axis") == "Z" || one.attributes.has("positive") ||
          contains(names, lower_case(one.name, "_")));
}

/// An axis without units that is merely called "level" may as well hold depths, or the numbers of a model's levels. The
/// sea's pressures, in decibars, are depths too.
bool is_pressure(const Coordinate& one) {
  if (one.role() != Role::pressure) return false;
  const std::vector<double> levels = one.in_usual_units().all();
  const auto [least, greatest] = std::ranges::minmax(levels);
  const std::string units = lower_case(one.units());
  if (!(least > 0) || units.starts_with("dbar") || units.starts_with("decibar")) return false;
  if (!units.empty()) return units == "mb" || units == "millibars" || labels::conversion(one.units(), "hPa");
  const std::string meaning = lower_case(one.attributes.text("standard_name") + one.attributes.text("long_name"));
  const std::string words = lower_case(one.name) + meaning;
  if (words.find("press") != std::string::npos || words.find("isobar") != std::string::npos || one.name == "plev")
    return true;
  const auto is_usual = [](double level) {
    return std::fmod(level, 25) == 0 || contains(std::array{1, 2, 3, 5, 7, 10, 20, 30, 70}, level);
  };
  return (meaning.empty() || meaning == "level") && greatest >= 100 && greatest <= 1100 &&
         std::ranges::all_of(levels, is_usual);
}

}  // namespace

FieldGrid::FieldGrid(std::string name, Shape shape, const labels::Labels& given, bool prefers_globe, double window)
    : name_(std::move(name)), units_(given.attributes.text("units")), shape_(std::move(shape)) {
  const labels::Labels labels = held_still(given);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const size_t from_end = shape_.size() - 1 - axis;
    const std::string& own = labels.axes[axis].name;
    axis_names_.push_back(
        !own.empty() ? own : (from_end < 3 ? std::string(1, "xyz"[from_end]) : fmt::format("axis {}", axis)));
  }
  find_time(labels, window);
  const bool is_on_globe = find_globe(labels, prefers_globe);
  find_level(labels);
  if (!is_on_globe) find_plane(labels);
  std::vector<size_t> left = free_axes();
  if (!level_ && !left.empty()) {
    level_coordinate_ = coordinate_along(labels, left.back());
    level_ = line_of(level_coordinate_, level_coordinate_.values.all());
    left.pop_back();
  }
  if (!left.empty()) strange_axis_ = left[0];
}

GridLine FieldGrid::line_of(const Coordinate& coordinate, std::vector<double> values) const {
  return {fmt::format("the coordinate '{}' of {}", coordinate.name, name_), axis_of(coordinate), std::move(values),
          rounding_of(coordinate)};
}

/// Its own, or else the numbers of its places.
Coordinate FieldGrid::coordinate_along(const labels::Labels& labels, size_t axis) const {
  if (const Coordinate* const own = labels.own_coordinate(axis); own && !own->values.is_text()) return *own;
  return {axis_names_[axis], {axis}, {{shape_[axis]}, ElementType::f64, [](int64_t place) { return place; }}};
}

std::vector<size_t> FieldGrid::across_axes() const {
  std::vector<size_t> axes = curved_.empty() ? std::vector<size_t>() : curved_[0].axes;
  for (const GridLine& line : across_) {
    if (!line.is_single()) axes.push_back(line.axis.value());
  }
  return axes;
}

/// Those of several places that have no meaning yet.
std::vector<size_t> FieldGrid::free_axes() const {
  std::vector<size_t> axes;
  const std::vector<size_t> across = across_axes();
  for (size_t axis = 1; axis < shape_.size(); ++axis) {
    if (shape_[axis] > 1 && !contains(across, axis) && !(level_ && level_->axis == axis) &&
        !(time_ && time_->axis == axis))
      axes.push_back(axis);
  }
  return axes;
}

void FieldGrid::find_time(const labels::Labels& labels, double window) {
  const models::ValidTimes times(labels, shape_);
  std::vector<size_t> axes = times.axes();
  if (contains(axes, size_t{0})) return;  // The members began at different times, and are taken to be valid together.
  std::erase_if(axes, [&](size_t axis) { return shape_[axis] == 1; });
  if (axes.size() > 1) {
    refuse("{} has times along both '{}' and '{}'; choose one place of either with ``sel``", name_,
           axis_names_[axes[0]], axis_names_[axes[1]]);
  }
  const std::optional<labels::TimeScale> scale = times.coordinate().time_scale();
  if (!scale && axes.empty()) return;
  time_coordinate_ = times.is_stated() ? times.coordinate() : coordinate_along(labels, axes[0]);
  time_coordinate_.axes = axes;
  std::vector<double> values = time_coordinate_.values.all();
  if (scale) values = collect(values, [&](double value) { return static_cast<double>(scale->seconds(value)); });
  time_ = line_of(time_coordinate_, std::move(values));
  if (scale) time_->margin_below = time_->margin_above = window + 1e-3;
}

bool FieldGrid::find_globe(const labels::Labels& labels, bool prefers_globe) {
  const Coordinate* const north = true_angle(labels, Role::latitude);
  const Coordinate* const east = true_angle(labels, Role::longitude);
  if (!north || !east) {
    const Coordinate* const any = labels.find(Role::latitude);
    if (any && any->is_rotated())
      refuse("{} lies about a rotated pole, and has no true latitudes and longitudes; add those", name_);
    return false;
  }
  const bool is_regular =
      north->axes.size() <= 1 && east->axes.size() <= 1 && (north->axes != east->axes || north->values.size() == 1);
  if (!prefers_globe && (!is_regular || north->values.size() * east->values.size() == 1)) return false;
  if (is_regular) {
    across_ = {line_of(*north, north->in_usual_units().all()),
               GridLine::of_longitudes(fmt::format("the coordinate '{}' of {}", east->name, name_), axis_of(*east),
                                       east->in_usual_units().all(), rounding_of(*east))};
    GridLine& circles = across_[0];
    // The last circle of a global grid stands for the cap beyond it.
    const double spacing =
        circles.is_single() || !across_[1].is_ring ? 0 : 1.01 * std::abs(circles.values[1] - circles.values[0]);
    if (circles.least() - spacing < -90) circles.margin_below = std::max(circles.margin_below, circles.least() + 90);
    if (circles.greatest() + spacing > 90)
      circles.margin_above = std::max(circles.margin_above, 90 - circles.greatest());
    return true;
  }
  if (north->axes.size() != 2 || north->axes != east->axes || contains(north->axes, size_t{0}))
    refuse(
        "the points of {} do not lie in rows and columns, so they cannot be interpolated; put it on a grid whose "
        "points do",
        name_);
  for (const Coordinate* const angle : {north, east}) {
    curved_.emplace_back(*angle).values = angle->in_usual_units();
    curved_.back().values.text(0);  // Loading them takes memory, which is the engine's once the job runs.
  }
  return true;
}

void FieldGrid::find_level(const labels::Labels& labels) {
  const std::vector<size_t> free = free_axes();
  const Coordinate* found = nullptr;
  for (const Coordinate& one : labels.coordinates) {
    const bool is_free = one.values.size() == 1 || (one.axes.size() == 1 && contains(free, one.axes[0]));
    if (is_free && is_vertical(one) && (!found || one.values.size() > found->values.size())) found = &one;
  }
  // A column of levels alone has no other direction to be local in.
  if (!found || (across_.empty() && curved_.empty() && free == found->axes)) return;
  level_coordinate_ = *found;
  has_pressure_levels_ = is_pressure(*found);
  level_ = line_of(*found, collect((has_pressure_levels_ ? found->in_usual_units() : found->values).all(),
                                   std::bind_front(&FieldGrid::height_of, this)));
  if (has_pressure_levels_) level_->margin_below = level_->margin_above = 1e-6;
}

void FieldGrid::find_plane(const labels::Labels& labels) {
  std::vector<size_t> axes = free_axes();
  if (axes.empty() && shape_.size() > 1 && shape_.back() == 1) axes = {shape_.size() - 1};
  if (axes.empty())
    refuse("{} has no latitudes and longitudes, nor axes to measure distances along; name a field", name_);
  for (const size_t axis : std::span(axes).last(std::min<size_t>(2, axes.size()))) {
    const Coordinate along = coordinate_along(labels, axis);
    const auto to_metres = along.units().empty() ? std::nullopt : labels::conversion(along.units(), "m");
    plane_axes_.push_back(along);
    across_.push_back(line_of(along, along.values.all()));
    to_metres_.push_back(to_metres ? static_cast<double>(to_metres->scale) : 1);
    across_units_ = to_metres ? "m" : along.units();
  }
}

}  // namespace spillway::jobs
