#pragma once

#include "apps/jobs/assimilate/assimilate_options.h"
#include "apps/jobs/assimilate/grid_line.h"
#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// Where and when an observation was made, in the terms of a `FieldGrid`. What it does not state is NaN.
struct Whereabouts {
  std::array<double, 2> across{};  ///< The latitude and the longitude, or the places along `FieldGrid::plane_axes`.
  double level = NAN;              ///< In hPa if it is a pressure.
  double time = NAN;               ///< In seconds since 1970 on the grid's calendar, if that has dates.
};

/// What the labels of one variable of an ensemble say of its grid. Throws `InputError`.
class FieldGrid {
 public:
  enum class Miss : uint8_t { none, unstated, off_grid, other_time };

  /// The members are the first axis. Unless `prefers_globe`, axes of its own count for more than latitudes and
  /// longitudes that lie along them. `window` is how far an observation may lie outside its times.
  FieldGrid(std::string name, Shape shape, const labels::Labels& given, bool prefers_globe, double window);

  const std::string& name() const { return name_; }
  const std::string& units() const { return units_; }
  bool is_on_globe() const { return plane_axes_.empty(); }
  /// Those along which distances run, for a grid that is not on the globe.
  const std::vector<labels::Coordinate>& plane_axes() const { return plane_axes_; }
  /// Null if it has none.
  const labels::Coordinate* levels() const { return level_ ? &level_coordinate_ : nullptr; }
  const labels::Coordinate* times() const { return time_ ? &time_coordinate_ : nullptr; }
  bool has_several_levels() const { return level_ && !level_->is_single(); }
  bool has_pressure_levels() const { return has_pressure_levels_; }
  bool has_several_times() const { return time_ && !time_->is_single(); }
  bool has_level(double level) const { return level_.value().locate(height_of(level)).has_value(); }

  /// The radius in the units of its places, and likewise along its levels.
  double radius_of(Distance radius) const;
  double vertical_radius_of(Distance radius) const;

  /// Sets the observation's place and position. On a curvilinear grid, `settle` must follow.
  Miss locate(const Whereabouts& where, assimilation::Observation& observation) const;
  /// Finishes the positions of those that are of field `number`. One that turns out to be off the grid gets NaN.
  void settle(std::span<assimilation::Observation> observations, size_t number, const StopFlag& stop) const;

  /// A single level that is of another kind than `layered`'s, such as 2 m beside pressures, is then near to them all.
  void share_levels_with(const FieldGrid& layered) {
    has_height_ = has_height_ && has_pressure_levels_ == layered.has_pressure_levels_;
  }
  /// It refers to this grid. Along a direction without localization, its points share their work.
  assimilation::Field field(const assimilation::Localization& localization) const;

 private:
  GridLine line_of(const labels::Coordinate& coordinate, std::vector<double> values) const;
  void find_time(const labels::Labels& labels, double window);
  bool find_globe(const labels::Labels& labels, bool prefers_globe);
  void find_plane(const labels::Labels& labels);
  void find_level(const labels::Labels& labels);
  labels::Coordinate coordinate_along(const labels::Labels& labels, size_t axis) const;
  std::vector<size_t> free_axes() const;
  std::vector<size_t> across_axes() const;
  /// What is interpolated linearly: the logarithm of a pressure, or any other level itself.
  double height_of(double level) const { return has_pressure_levels_ ? std::log(level) : level; }
  assimilation::Place place_across(const Shape& index) const;

  std::string name_;
  std::string units_;
  Shape shape_;
  std::vector<std::string> axis_names_;
  std::vector<labels::Coordinate> plane_axes_;
  std::vector<GridLine> across_;
  std::vector<double> to_metres_;  // For each of those off the globe, or 1 if it is no length.
  std::string across_units_;
  std::vector<labels::Coordinate> curved_;  // Latitudes and longitudes in place of `across_`.
  std::optional<GridLine> level_;
  bool has_pressure_levels_ = false;
  bool has_height_ = true;  // Its levels count in distances.
  std::optional<GridLine> time_;
  labels::Coordinate level_coordinate_;
  labels::Coordinate time_coordinate_;
  std::optional<size_t> strange_axis_;  // One of several places, along which no observation can be placed.
};

}  // namespace spillway::jobs
