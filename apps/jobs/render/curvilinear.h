// Grids whose rows and columns do not follow the parallels and the meridians.
#pragma once

#include "apps/jobs/render/globe.h"
#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// The true place of each cell, in degrees.
struct CellPlaces {
  /// From coordinates along two axes, or else from CF's mapping for a rotated pole. Nothing for any other grid.
  static std::optional<CellPlaces> of(const labels::Labels& notes);

  const std::vector<size_t>& axes() const { return longitude.axes; }
  /// `position` has an index for each of the array's axes.
  LonLat at(const Shape& position) const {
    return {static_cast<double>(longitude.values[longitude.index_at(position)]),
            static_cast<double>(latitude.values[latitude.index_at(position)])};
  }

  labels::Coordinate longitude;
  labels::Coordinate latitude;
};

/// It keeps a fixed number of places, however many cells there are, and interpolates between those.
class CurvilinearGrid final : public EarthGrid {
 public:
  /// Both lengths are at least 2.
  CurvilinearGrid(int64_t columns, int64_t rows, const std::function<LonLat(int64_t column, int64_t row)>& place_of);

  /// False where a file has left the places of some cells missing.
  bool is_complete() const;
  /// Its height over its width on the Earth, through its middle.
  double shape() const;

  /// It is quickest for a place near the last one.
  Spot locate(LonLat place) const override;
  LonLat place_at(Spot spot) const override { return LonLat::of(vector_at(spot)); }

 private:
  EarthVector vector_at(Spot spot) const;
  Spot refine(Spot spot, LonLat place) const;

  int64_t columns_;
  int64_t rows_;
  int64_t node_columns_;
  int64_t node_rows_;
  std::vector<EarthVector> nodes_;                    // From the centre of the first cell to that of the last.
  std::vector<std::pair<EarthVector, Spot>> starts_;  // For Newton's method.
  double least_closeness_ = 1;  // The cosine of an angle within which all of the grid has one of `starts_`.
  mutable Spot last_;
};

}  // namespace spillway::jobs
