// Distances, observations and grid points on a `FieldGrid`.
#include "apps/jobs/assimilate/curved_cells.h"
#include "apps/jobs/assimilate/earth.h"
#include "apps/jobs/assimilate/field_grid.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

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
         plane_axes_.back().name, name_);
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
