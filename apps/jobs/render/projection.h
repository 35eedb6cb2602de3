#pragma once

#include <memory>

#include "apps/jobs/render/section.h"

namespace spillway::jobs {

enum class MapView : uint8_t { flat, north_polar, south_polar };
inline std::vector<std::string> map_view_names() { return {"flat", "north-polar", "south-polar"}; }
/// 1 for the North Pole, -1 for the South Pole, and otherwise 0.
inline int pole_of(MapView view) { return view == MapView::flat ? 0 : view == MapView::north_polar ? 1 : -1; }

/// How a plot shows the Earth, and a grid on it.
class Projection {
 public:
  explicit Projection(std::unique_ptr<EarthGrid> grid) : grid_(std::move(grid)) {}
  virtual ~Projection() = default;

  /// The plot's height over its width.
  virtual double shape() const = 0;
  /// Whether the map is the disc within the plot.
  virtual bool is_round() const { return false; }
  /// It may lie beside the plot, or not exist.
  virtual Spot spot_of(LonLat place) const = 0;
  virtual LonLat place_at(Spot spot) const = 0;
  /// Where a spot of the plot lies in the grid.
  virtual Spot in_grid(Spot spot) const { return grid_->locate(place_at(spot)); }

  const EarthGrid& grid() const { return *grid_; }

 private:
  std::unique_ptr<EarthGrid> grid_;
};

/// Null unless the section's two axes span a part of the Earth. Throws `InputError` for a polar view of anything else.
std::unique_ptr<Projection> make_projection(const Section& section, MapView view,
                                            std::optional<double> central_longitude);

}  // namespace spillway::jobs
