#pragma once

#include <optional>
#include <string>
#include <vector>

namespace spillway::jobs {

/// One coordinate of a grid, along which observations are placed.
struct GridLine {
  /// Throws `InputError` unless the values rise or fall all along. `rounding` is how far they may be off, as a share of
  /// their size. `label` names the coordinate.
  GridLine(const std::string& label, std::optional<size_t> along, std::vector<double> places, double rounding);

  /// For longitudes in degrees, which may be numbered in any way.
  static GridLine of_longitudes(const std::string& label, std::optional<size_t> axis, std::vector<double> degrees,
                                double rounding);

  bool is_single() const { return values.size() == 1; }
  double least() const { return std::min(values.front(), values.back()); }
  double greatest() const { return std::max(values.front(), values.back()); }
  /// Where a value lies, counted in grid points. One that is within a margin of an end is taken to lie at that end.
  std::optional<double> locate(double value) const;

  std::optional<size_t> axis;  ///< Of the field, unless it is a single value.
  std::vector<double> values;
  double margin_below;
  double margin_above;
  bool is_longitude = false;
  bool is_ring = false;  ///< After the last longitude comes the first.
};

}  // namespace spillway::jobs
