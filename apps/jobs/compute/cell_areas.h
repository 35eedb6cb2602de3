#pragma once

#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// The cells along an axis of latitudes or longitudes, from its bounds or from edges halfway between its points.
class Bands {
 public:
  /// Longitudes count in radians and latitudes by their sines, so that a size is in proportion to an area.
  struct Band {
    double start;
    double size;
  };

  explicit Bands(const labels::Coordinate& along);

  /// Nothing if it has no bounds, and its points are in no order.
  std::optional<Band> operator()(int64_t place) const;
  /// A file may have its first meridian again at its end.
  bool is_repeat(int64_t place) const;
  double centre(int64_t place) const { return static_cast<double>(centres_[place]); }

 private:
  labels::Values centres_;
  std::optional<labels::Values> edges_;
  bool is_latitude_;
  bool has_order_;
};

/// The axes along which the latitudes and longitudes of an array vary.
std::vector<size_t> horizontal_axes(const labels::Labels& array);

/// Coordinates whose product is in proportion to the area of each cell on the sphere. They come from the file's own
/// areas, or else from the bounds of the cells, or else from edges halfway between the points. Throws `InputError`.
std::vector<labels::Coordinate> area_factors(const labels::Labels& array);

}  // namespace spillway::jobs
