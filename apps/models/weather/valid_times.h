#pragma once

#include <cmath>

#include "datasets/labels/stored_array.h"

namespace spillway::models {

inline constexpr const char* kUnixSeconds = "seconds since 1970-01-01";

/// The times at which an array's fields are valid. An archive of forecasts has two axes for them, the start and the
/// step, and its times are then numbered in C order.
class ValidTimes {
 public:
  ValidTimes(const labels::Labels& notes, const Shape& shape);
  explicit ValidTimes(const labels::StoredArray& array) : ValidTimes(array.notes, array.info().shape) {}

  int64_t size() const { return coordinate_.values.size(); }
  const std::vector<size_t>& axes() const { return axes_; }
  /// All the times in a row. Where the array states none, they count from 0.
  const labels::Coordinate& coordinate() const { return coordinate_; }
  bool is_stated() const { return is_stated_; }
  /// Seconds since the forecast began, or NaN if that is not known.
  double lead(int64_t time) const { return leads_ ? static_cast<double>((*leads_)[time]) : NAN; }
  /// Empty unless the dates are only those at which forecasts began. It goes on from the array's name in a refusal.
  const std::string& doubt() const { return doubt_; }

  /// Narrows a box of the array to one time.
  void select(int64_t time, Box& box) const;

 private:
  void find_axes(const labels::Labels& notes, const Shape& shape,
                 std::initializer_list<const labels::Coordinate*> coordinates);
  labels::Coordinate in_a_row(labels::Coordinate coordinate, size_t rank) const;
  void add_steps(const labels::Coordinate& steps);

  std::vector<size_t> axes_;
  Shape lengths_;
  labels::Coordinate coordinate_;
  bool is_stated_ = false;
  std::optional<labels::Values> leads_;
  std::string doubt_;
};

}  // namespace spillway::models
