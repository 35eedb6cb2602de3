// Finds the places that a user means by a coordinate's values.
#pragma once

#include "datasets/labels/coordinates.h"

namespace spillway::labels {

struct FoundPlaces {
  Picks picks;
  bool is_single = false;  ///< One value was asked for, and one place has it.
  /// For longitudes across the file's seam: where the selection begins, in degrees.
  std::optional<Number> west{};
};

/// The places of a coordinate with at most one axis that a value or a range FROM:TO means. Both ends are included, and
/// a date stands for all of its year, month or day. With `nearest`, a value takes the place that is closest to it.
/// Throws `InputError`, whose message goes on from a mention of the request.
FoundPlaces look_up(const Coordinate& coordinate, const std::string& text, bool nearest);

/// Of latitudes and longitudes along the same axes, the point that is closest on the sphere. Nothing unless both texts
/// are single values.
std::optional<int64_t> nearest_point(const Coordinate& latitude, const std::string& north, const Coordinate& longitude,
                                     const std::string& east);

/// The place of a coordinate of times that a `time` option names: an index, which counts from the end if negative, a
/// date, or a stored time such as "300s". Throws `InputError`, in which `label` is the array.
int64_t pick_time(const Coordinate& times, const std::string& text, const std::string& label);

}  // namespace spillway::labels
