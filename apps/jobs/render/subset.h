#pragma once

#include "apps/jobs/render/curvilinear.h"
#include "apps/models/weather/valid_times.h"

namespace spillway::jobs {

/// Whether an axis of this name holds the groups or the quantiles that xarray makes of a time axis.
bool names_a_statistic(const std::string& name);

/// The part of an array that the user has asked to see: some places along each axis.
class Subset {
 public:
  struct Request {
    std::vector<std::string> entries;  ///< Such as "level=500" and "lat=30:60".
    bool nearest = false;              ///< Also for levels and dates, which must otherwise be met exactly.
    std::string time;
    int pole = 0;  ///< 1 or -1 for a view of the North or the South Pole.
  };

  /// Throws `InputError`.
  Subset(labels::StoredArray& whole, const Request& request);

  /// Frames follow each other along such an axis, unless it is drawn.
  bool is_like_time(size_t axis) const;
  /// The number among `times` of the element at `position`.
  int64_t time_at(const Shape& position) const;

  labels::StoredArray& array;
  models::ValidTimes times;
  std::optional<CellPlaces> cell_places;
  std::vector<labels::Coordinate> places;  ///< For each axis, as is the next.
  std::vector<Picks> picks;
  double south = -90;  ///< The latitudes that were asked for on a curvilinear grid, whose picks reach beyond them.
  double north = 90;

 private:
  bool names_true_angle(const std::string& name) const;
  void select(const std::string& name, const std::string& text, bool nearest);
  void select_cap(size_t axis, const std::string& latitudes);
  void select_region(const std::string& latitudes, const std::string& longitudes);
  void select_point(LonLat place);
  void select_time(const std::string& text);
  void narrow(size_t axis, const Picks& kept);

  std::vector<bool> is_narrowed_;
};

}  // namespace spillway::jobs
