#include "apps/jobs/assimilate/field_grid.h"

#include "apps/jobs/assimilate/curved_cells.h"
#include "apps/jobs/assimilate/earth.h"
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

/// An axis that is merely called "level" may count a model's levels, from 0 or 1.
bool is_pressure(const Coordinate& one) {
  if (one.role() != Role::pressure) return false;
  const std::vector<double> levels = one.in_usual_units().all();
  const auto [least, greatest] = std::ranges::minmax(levels);
  const bool counts_levels = levels.size() > 1 && greatest - least == static_cast<double>(levels.size() - 1);
  const std::array usual{"mb", "millibars"};
  return least > 0 && (one.units().empty() ? !counts_levels
                                           : contains(usual, one.units()) || labels::conversion(one.units(), "hPa"));
}

}  // namespace

FieldGrid::FieldGrid(std::string name, Shape shape, const labels::Labels& given, bool prefers_globe, double window)
    : name_(std::move(name)), shape_(std::move(shape)) {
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

/// A forecast's valid times count for more than its start or its steps.
void FieldGrid::find_time(const labels::Labels& labels, double window) {
  std::optional<size_t> axis;
  for (size_t one = 1; one < shape_.size(); ++one) {
    if (shape_[one] == 1 || (labels.role_of(one) != Role::time && labels.role_of(one) != Role::lead)) continue;
    if (axis)
      refuse("{} has times along both '{}' and '{}'; choose one place of either with ``sel``", name_,
             axis_names_[*axis], axis_names_[one]);
    axis = one;
  }
  const Coordinate* found = nullptr;
  for (const Coordinate& one : labels.coordinates) {
    const bool lies_along = axis ? one.axes == std::vector{*axis} : one.values.size() == 1;
    if (lies_along && one.time_scale() && (!found || one.name == "valid_time")) found = &one;
  }
  if (!found && !axis) return;
  time_coordinate_ = found ? *found : coordinate_along(labels, *axis);
  std::vector<double> values = time_coordinate_.values.all();
  if (const auto scale = time_coordinate_.time_scale())
    values = collect(values, [&](double value) { return static_cast<double>(scale->seconds(value)); });
  time_ = line_of(time_coordinate_, std::move(values));
  if (found) time_->margin_below = time_->margin_above = window + 1e-3;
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
  level_ = line_of(*found, collect(found->in_usual_units().all(), std::bind_front(&FieldGrid::height_of, this)));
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
    across_names_.push_back(axis_names_[axis]);
    across_.push_back(line_of(along, along.values.all()));
    to_metres_.push_back(to_metres ? static_cast<double>(to_metres->scale) : 1);
    across_units_ = to_metres ? "m" : along.units();
  }
}

double FieldGrid::radius_of(Distance radius) const {
  using enum Distance::Unit;
  if (is_on_globe() && radius.unit == own && std::isfinite(radius.amount) && radius.amount > 90) {
    refuse("``radius={0:g}`` would be degrees on the grid of {1}; write {0:g}km if that is meant", radius.amount,
           name_);
  }
  if (is_on_globe()) return radius.amount * (radius.unit == metres ? 1 : kEarthRadius * kRadiansInDegree);
  if (radius.unit == own) return radius.amount * to_metres_.back();
  if (radius.unit == metres && across_units_ == "m") return radius.amount;
  refuse("the axis '{}' of {} is not in such units as ``radius`` has; give a bare number, in its own",
         across_names_.back(), name_);
}

double FieldGrid::vertical_radius_of(Distance radius) const {
  if (radius.unit == Distance::Unit::own) return radius.amount;
  const auto from_metres =
      radius.unit == Distance::Unit::metres ? labels::conversion("m", level_coordinate_.units()) : std::nullopt;
  if (!from_metres) refuse("the levels of {} are no heights; give ``vertical-radius`` as a bare number", name_);
  return radius.amount * static_cast<double>(from_metres->scale);
}

FieldGrid::Miss FieldGrid::locate(const Whereabouts& where, assimilation::Observation& observation) const {
  if (strange_axis_)
    refuse("observations cannot be placed along the axis '{}' of {}; choose one of its places with ``sel``",
           axis_names_[*strange_axis_], name_);
  if (std::isnan(where.across[0] + where.across[1]) || (has_several_levels() && std::isnan(where.level)) ||
      (has_several_times() && std::isnan(where.time)))
    return Miss::unstated;
  observation.position = {};
  auto* next = std::fill_n(observation.position.begin(), curved_.size(), NAN);
  const auto lies_on = [&](const GridLine& line, double value) {
    const std::optional<double> position = line.locate(value);
    if (position && !line.is_single()) *next++ = *position;
    return position.has_value();
  };
  for (size_t i = 0; i < across_.size(); ++i) {
    if (!lies_on(across_[i], where.across[i])) return Miss::off_grid;
  }
  if (is_on_globe() && !(std::abs(where.across[0]) <= 90 && std::abs(where.across[1]) <= 360)) return Miss::off_grid;
  if (level_ && !std::isnan(where.level) && !lies_on(*level_, height_of(where.level))) return Miss::off_grid;
  if (time_ && !std::isnan(where.time) && !lies_on(*time_, where.time)) return Miss::other_time;
  observation.place = is_on_globe() ? on_globe(where.across[0], where.across[1]) : assimilation::Place{0, 0, 0, NAN};
  for (size_t i = 0; i < to_metres_.size(); ++i)
    observation.place[static_cast<int64_t>(i)] = where.across[i] * to_metres_[i];
  if (level_ && has_height_)
    observation.place[assimilation::kLevel] = level_->is_single() ? level_->values[0] : height_of(where.level);
  return Miss::none;
}

void FieldGrid::settle(std::span<assimilation::Observation> observations, size_t number, const StopFlag& stop) const {
  if (curved_.empty()) return;
  const std::vector<size_t>& axes = curved_[0].axes;
  Shape index(shape_.size());
  const auto place_of = [&](int64_t row, int64_t column) {
    std::tie(index[axes[0]], index[axes[1]]) = std::pair(row, column);
    return place_across(index);
  };
  locate_in_curved_cells(observations, number, shape_[axes[0]], shape_[axes[1]], place_of, stop);
}

assimilation::Place FieldGrid::place_across(const Shape& index) const {
  const auto value = [&](size_t i) {
    if (!curved_.empty()) return static_cast<double>(curved_[i].values[curved_[i].index_at(index)]);
    return across_[i].values[across_[i].is_single() ? 0 : index[across_[i].axis.value()]];
  };
  if (is_on_globe()) return on_globe(value(0), value(1));
  return {value(0) * to_metres_[0], across_.size() > 1 ? value(1) * to_metres_[1] : 0, 0, NAN};
}

assimilation::Field FieldGrid::field(const assimilation::Localization& localization) const {
  const bool is_local_across = localization.in_radii(0, 1) > 0;
  const bool is_local_upwards = has_height_ && localization.in_radii(assimilation::kLevel, 1) > 0;
  assimilation::Field field{shape_, across_axes(), shape_.size() - 1, {}};
  for (const size_t axis : is_local_across ? across_axes() : std::vector<size_t>())
    field.first_placed_axis = std::min(field.first_placed_axis, axis);
  if (has_several_levels()) field.interpolated_axes.push_back(level_->axis.value());
  if (has_several_levels() && is_local_upwards)
    field.first_placed_axis = std::min(field.first_placed_axis, field.interpolated_axes.back());
  if (has_several_times()) field.interpolated_axes.push_back(time_->axis.value());
  field.place_of = [this, is_local_upwards](const Shape& index) {
    assimilation::Place place = place_across(index);
    if (level_ && is_local_upwards)
      place[assimilation::kLevel] = level_->values[level_->is_single() ? 0 : index[level_->axis.value()]];
    return place;
  };
  return field;
}

}  // namespace spillway::jobs
