// Whether the coordinates of two arrays mean the same.
#pragma once

#include "datasets/labels/coordinates.h"

namespace spillway::labels {

/// Whether two coordinates of one shape name the same places, within rounding. They may be in other units, count from
/// other dates, or number longitudes in another way.
bool agree(const Coordinate& first, const Coordinate& second);

/// For two coordinates along one axis: where `second` has each place of `first`. Nothing unless it has them all, and
/// each only once.
std::optional<Picks> places_in(const Coordinate& first, const Coordinate& second);

/// "from 850 to 500 hPa", for a message.
std::string describe_extent(const Coordinate& coordinate);

}  // namespace spillway::labels
