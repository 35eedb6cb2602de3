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

/// From the units of one variable to those of another, which may count dates. Nothing if no factor and offset do that.
std::optional<Conversion> conversion_between(const Attributes& from, const Attributes& to);

/// Whether the days of both are the same, as those of the real calendars are.
bool have_same_calendar(const Attributes& first, const Attributes& second);

/// Whether the horizontal axes of two arrays are those of different projections, or lie round different poles.
bool differ_in_mapping(const Labels& first, const Labels& second);

/// Latitudes and longitudes that are stored for every time, as WRF's are, lose that axis if they never change.
Coordinate held_still(const Labels& array, const Coordinate& coordinate);
Labels held_still(const Labels& array);

/// "from 850 to 500 hPa", for a message.
std::string describe_extent(const Coordinate& coordinate);

}  // namespace spillway::labels
