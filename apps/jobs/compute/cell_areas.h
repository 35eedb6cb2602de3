#pragma once

#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// The axes along which the latitudes and longitudes of an array vary.
std::vector<size_t> horizontal_axes(const labels::Labels& array);

/// Coordinates whose product is in proportion to the area of each cell on the sphere. They come from the file's own
/// areas, or else from the bounds of the cells, or else from edges halfway between the points. Throws `InputError`.
std::vector<labels::Coordinate> area_factors(const labels::Labels& array);

}  // namespace spillway::jobs
