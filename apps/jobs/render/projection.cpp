#include "apps/jobs/render/projection.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// Columns along the meridians from the west, and rows along the parallels from the north.
class RegularGrid final : public EarthGrid {
 public:
  RegularGrid(const Direction& across, const Direction& down) : across_(across), down_(down) {
    const std::vector<double>& lons = across.marks;
    const std::vector<double>& lats = down.marks;
    wraps_ = std::abs(lons.back() - lons[0] - 360) < (lons[2] - lons[1]) / 4;
    west = wraps_ ? lons[0] : lons[1];
    east = wraps_ ? west + 360 : std::min(lons.rbegin()[1], west + 360);
    // A Gaussian grid has no row at the poles, and stands for them all the same.
    north = 2 * lats[1] - lats[2] > 90 ? 90 : lats[1];
    south = 2 * lats.rbegin()[1] - lats.rbegin()[2] < -90 ? -90 : lats.rbegin()[1];
  }

  static bool suits(const Direction& across, const Direction& down) {
    const auto is_true = [](const Direction& direction, labels::Role role) {
      return direction.places.role() == role && !direction.places.is_rotated() &&
             !direction.places.units().ends_with('m') && direction.names.empty();
    };
    return is_true(across, labels::Role::longitude) && is_true(down, labels::Role::latitude) &&
           std::ranges::adjacent_find(across.marks, std::greater_equal()) == across.marks.end() &&
           std::ranges::adjacent_find(down.marks, std::less_equal()) == down.marks.end() && down.marks[1] < 90.01 &&
           down.marks.rbegin()[1] > -90.01 && across.marks.rbegin()[1] - across.marks[1] < 400;
  }

  Spot locate(LonLat place) const override {
    const double lon = place.lon - 360 * std::floor((place.lon - west) / 360);
    if (lon > east || place.lat > north || place.lat < south) return {};
    return {std::clamp(across_.share_of(lon), 0.0, 1.0), std::clamp(down_.share_of(place.lat), 0.0, 1.0)};
  }
  LonLat place_at(Spot spot) const override { return {across_.value_at(spot.x), down_.value_at(spot.y)}; }
  bool wraps() const override { return wraps_; }

  double west;
  double east;
  double south;
  double north;

 private:
  const Direction& across_;
  const Direction& down_;
  bool wraps_;
};

/// Degrees are evenly spaced, and a region has its true shape at its middle latitude.
class Equirectangular final : public Projection {
 public:
  explicit Equirectangular(const RegularGrid& grid) : Projection(std::make_unique<RegularGrid>(grid)), extent_(grid) {}

  double shape() const override {
    const double middle = width() > 180 ? 0 : (extent_.north + extent_.south) / 2;
    return height() / (width() * std::cos(middle * kRadiansPerDegree));
  }
  Spot spot_of(LonLat place) const override {
    return {0.5 + std::remainder(place.lon - extent_.west - width() / 2, 360) / width(),
            (extent_.north - place.lat) / height()};
  }
  LonLat place_at(Spot spot) const override {
    return {extent_.west + spot.x * width(), extent_.north - spot.y * height()};
  }

 private:
  double width() const { return extent_.east - extent_.west; }
  double height() const { return extent_.north - extent_.south; }

  RegularGrid extent_;
};

/// The grid's rows and columns are straight, and the Earth is bent to fit them, as by the model's own projection.
class NativeProjection final : public Projection {
 public:
  NativeProjection(std::unique_ptr<EarthGrid> grid, double shape) : Projection(std::move(grid)), shape_(shape) {}

  double shape() const override { return shape_; }
  Spot spot_of(LonLat place) const override { return grid().locate(place); }
  LonLat place_at(Spot spot) const override { return grid().place_at(spot); }
  Spot in_grid(Spot spot) const override { return spot; }

 private:
  double shape_;
};

/// The central meridian points down from the North Pole, and up from the South Pole.
class PolarStereographic final : public Projection {
 public:
  PolarStereographic(std::unique_ptr<EarthGrid> grid, int pole, double rim_latitude, double central_longitude)
      : Projection(std::move(grid)), pole_(pole), centre_(central_longitude), diameter_(2 * radius_of(rim_latitude)) {}

  double shape() const override { return 1; }
  bool is_round() const override { return true; }
  Spot spot_of(LonLat place) const override {
    if (pole_ * place.lat < -30) return {};
    const double radius = radius_of(place.lat) / diameter_;
    const double angle = (place.lon - centre_) * kRadiansPerDegree;
    return {0.5 + radius * std::sin(angle), 0.5 + pole_ * radius * std::cos(angle)};
  }
  LonLat place_at(Spot spot) const override {
    const double radius = std::hypot(spot.x - 0.5, spot.y - 0.5) * diameter_;
    return {centre_ + std::atan2(spot.x - 0.5, pole_ * (spot.y - 0.5)) / kRadiansPerDegree,
            pole_ * (90 - 2 * std::atan(radius) / kRadiansPerDegree)};
  }

 private:
  double radius_of(double latitude) const { return std::tan((90 - pole_ * latitude) / 2 * kRadiansPerDegree); }

  double pole_;
  double centre_;
  double diameter_;
};

std::unique_ptr<CurvilinearGrid> curvilinear_grid_of(const Section& section) {
  const CellPlaces& places = *section.subset().cell_places;
  const Direction& across = section.across();
  const Direction& down = section.down();
  if (!std::ranges::is_permutation(places.axes(), std::array{across.axis, down.axis})) return nullptr;
  Shape position = section.position(0);
  auto grid = std::make_unique<CurvilinearGrid>(across.cells(), down.cells(), [&](int64_t column, int64_t row) {
    position[across.axis] = across.index_of(column);
    position[down.axis] = down.index_of(row);
    return places.at(position);
  });
  return grid->is_complete() && std::isnormal(grid->shape()) ? std::move(grid) : nullptr;
}

/// The rim is as far from the pole as the grid and the user's latitudes reach, and at most at the equator.
std::unique_ptr<Projection> polar_view(std::unique_ptr<EarthGrid> grid, const Section& section, int pole,
                                       std::optional<double> central_longitude) {
  constexpr int kSamples = 32;
  const auto centre_of = [](const Direction& direction, int sample) {
    const auto centres = static_cast<double>(direction.marks.size() - 2);
    return (0.5 + (centres - 1) * sample / kSamples) / centres;
  };
  double farthest = 90;
  double nearest = -90;
  for (int row = 0; row <= kSamples; ++row) {
    for (int column = 0; column <= kSamples; ++column) {
      const double latitude =
          pole * grid->place_at({centre_of(section.across(), column), centre_of(section.down(), row)}).lat;
      farthest = std::min(farthest, latitude);
      nearest = std::max(nearest, latitude);
    }
  }
  if (nearest <= 0)
    refuse("those latitudes lie in the other hemisphere; choose others with ``sel``, or another ``projection``");
  const Subset& subset = section.subset();
  const double rim = std::max({0.0, farthest, pole > 0 ? subset.south : -subset.north});
  const auto is_covered = [&](double lon) { return grid->locate({lon, pole * (rim + nearest) / 2}).is_inside(); };
  const bool goes_round = std::ranges::all_of(std::array{45.0, 135.0, 225.0, 315.0}, is_covered);
  const double centre = central_longitude.value_or(goes_round ? 0 : grid->place_at({0.5, 0.5}).lon);
  return std::make_unique<PolarStereographic>(std::move(grid), pole, pole * rim, centre);
}

}  // namespace

std::unique_ptr<Projection> make_projection(const Section& section, MapView view,
                                            std::optional<double> central_longitude) {
  const int pole = pole_of(view);
  if (pole == 0 && central_longitude)
    refuse(
        "``central-longitude`` is for a polar ``projection``; on a flat map, choose the ends, as in "
        "``sel=lon=-180:180``");
  if (!section.is_line() && section.subset().cell_places) {
    if (std::unique_ptr<CurvilinearGrid> grid = curvilinear_grid_of(section)) {
      if (pole != 0) return polar_view(std::move(grid), section, pole, central_longitude);
      const double shape = grid->shape();
      return std::make_unique<NativeProjection>(std::move(grid), shape);
    }
  } else if (!section.is_line() && RegularGrid::suits(section.across(), section.down())) {
    const RegularGrid grid(section.across(), section.down());
    if (pole != 0) return polar_view(std::make_unique<RegularGrid>(grid), section, pole, central_longitude);
    return std::make_unique<Equirectangular>(grid);
  }
  if (pole == 0) return nullptr;
  refuse("a polar view needs latitudes and longitudes, which this part of {} does not span; leave out ``projection``",
         section.subset().array.info().label);
}

}  // namespace spillway::jobs
