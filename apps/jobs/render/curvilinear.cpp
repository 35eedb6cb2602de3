#include "apps/jobs/render/curvilinear.h"

#include <algorithm>

namespace spillway::jobs {
namespace {

constexpr int64_t kMostGridNodes = 193;
constexpr int kStartsAlongGrid = 24;

/// `pole` is where the grid's north pole lies on the Earth. The Earth's lies on the grid's meridian 0.
LonLat unrotated(LonLat rotated, LonLat pole) {
  const auto [x, y, z] = rotated.vector();
  const double sine = std::sin(pole.lat * kRadiansPerDegree);
  const double cosine = std::cos(pole.lat * kRadiansPerDegree);
  const LonLat tilted = LonLat::of({cosine * z - sine * x, -y, cosine * x + sine * z});
  return {std::remainder(tilted.lon + pole.lon, 360), tilted.lat};
}

const labels::Coordinate* find_angle(const labels::Labels& notes, labels::Role role, size_t axes, bool is_rotated) {
  for (const labels::Coordinate& one : notes.coordinates) {
    if (one.role() == role && one.axes.size() == axes && one.is_rotated() == is_rotated && !one.values.is_text())
      return &one;
  }
  return nullptr;
}

std::optional<CellPlaces> places_round_a_pole(const labels::Labels& notes, const labels::Attributes& mapping) {
  const std::optional<double> pole_lon = mapping.number("grid_north_pole_longitude");
  const std::optional<double> pole_lat = mapping.number("grid_north_pole_latitude");
  // Some files give the rotated coordinates the names and units of true ones.
  const auto find = [&](labels::Role role) {
    const labels::Coordinate* const rotated = find_angle(notes, role, 1, true);
    return rotated ? rotated : find_angle(notes, role, 1, false);
  };
  const labels::Coordinate* const across = find(labels::Role::longitude);
  const labels::Coordinate* const down = find(labels::Role::latitude);
  if (!pole_lon || !pole_lat || !across || !down || across->axes == down->axes) return std::nullopt;
  const auto place = [lons = across->in_usual_units(), lats = down->in_usual_units(),
                      pole = LonLat{*pole_lon, *pole_lat},
                      turn = mapping.number("north_pole_grid_longitude").value_or(0)](int64_t cell) {
    return unrotated(
        {static_cast<double>(lons[cell % lons.size()]) - turn, static_cast<double>(lats[cell / lons.size()])}, pole);
  };
  const std::vector<size_t> axes{down->axes[0], across->axes[0]};
  const Shape shape{down->values.size(), across->values.size()};
  return CellPlaces{{"lon", axes, {shape, ElementType::f64, [place](int64_t cell) { return place(cell).lon; }}},
                    {"lat", axes, {shape, ElementType::f64, [place](int64_t cell) { return place(cell).lat; }}}};
}

/// Bilinear within a table of `columns` by `rows`, and linear beyond it.
template <class Table>
EarthVector blend_vectors(double column, double row, int64_t columns, int64_t rows, const Table& table) {
  const auto left = static_cast<int64_t>(std::clamp(column, 0.0, static_cast<double>(columns - 2)));
  const auto top = static_cast<int64_t>(std::clamp(row, 0.0, static_cast<double>(rows - 2)));
  const auto mix = [](const EarthVector& a, const EarthVector& b, double share) {
    return EarthVector{a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])};
  };
  const auto along = [&](int64_t line) {
    return mix(table(left, line), table(left + 1, line), column - static_cast<double>(left));
  };
  return mix(along(top), along(top + 1), row - static_cast<double>(top));
}

double angle_between(LonLat a, LonLat b) { return std::acos(std::clamp(dot(a.vector(), b.vector()), -1.0, 1.0)); }

}  // namespace

std::optional<CellPlaces> CellPlaces::of(const labels::Labels& notes) {
  const labels::Coordinate* const longitude = find_angle(notes, labels::Role::longitude, 2, false);
  const labels::Coordinate* const latitude = find_angle(notes, labels::Role::latitude, 2, false);
  if (longitude && latitude && std::ranges::is_permutation(longitude->axes, latitude->axes))
    return CellPlaces{{"lon", longitude->axes, longitude->in_usual_units()},
                      {"lat", latitude->axes, latitude->in_usual_units()}};
  for (const labels::Coordinate& mapping : notes.coordinates) {
    if (mapping.attributes.text("grid_mapping_name") == "rotated_latitude_longitude")
      return places_round_a_pole(notes, mapping.attributes);
  }
  return std::nullopt;
}

CurvilinearGrid::CurvilinearGrid(int64_t columns, int64_t rows, const std::function<LonLat(int64_t, int64_t)>& place_of)
    : columns_(columns),
      rows_(rows),
      node_columns_(std::min(columns, kMostGridNodes)),
      node_rows_(std::min(rows, kMostGridNodes)) {
  const auto cell_of = [](int64_t node, int64_t nodes, int64_t cells) {
    return static_cast<double>(node * (cells - 1)) / static_cast<double>(nodes - 1);
  };
  const auto cell_vector = [&](int64_t column, int64_t row) {
    const LonLat place = place_of(column, row);
    return std::abs(place.lat) < 90.01 ? place.vector() : EarthVector{NAN, NAN, NAN};
  };
  for (int64_t row = 0; row < node_rows_; ++row) {
    for (int64_t column = 0; column < node_columns_; ++column)
      nodes_.push_back(blend_vectors(cell_of(column, node_columns_, columns), cell_of(row, node_rows_, rows), columns,
                                     rows, cell_vector));
  }
  // None lies on an edge, so that the nearest is on the right side of a global grid's seam.
  constexpr double kHalfStep = 0.5 / kStartsAlongGrid;
  for (int row = 0; row < kStartsAlongGrid; ++row) {
    for (int column = 0; column < kStartsAlongGrid; ++column) {
      const Spot spot{(2 * column + 1) * kHalfStep, (2 * row + 1) * kHalfStep};
      const LonLat place = LonLat::of(vector_at(spot));
      starts_.emplace_back(place.vector(), spot);
      const double reach = 3 * angle_between(place, LonLat::of(vector_at({spot.x + kHalfStep, spot.y + kHalfStep})));
      least_closeness_ = std::min(least_closeness_, std::cos(std::min(reach, std::numbers::pi)));
    }
  }
}

bool CurvilinearGrid::is_complete() const {
  return std::ranges::all_of(nodes_, [](const EarthVector& node) { return std::isfinite(dot(node, node)); });
}

double CurvilinearGrid::shape() const {
  constexpr int kSteps = 32;
  double width = 0;
  double height = 0;
  for (int step = 0; step < kSteps; ++step) {
    const double from = static_cast<double>(step) / kSteps;
    const double to = from + 1.0 / kSteps;
    width += angle_between(place_at({from, 0.5}), place_at({to, 0.5}));
    height += angle_between(place_at({0.5, from}), place_at({0.5, to}));
  }
  return height / width;
}

EarthVector CurvilinearGrid::vector_at(Spot spot) const {
  const auto node_of = [](double share, int64_t cells, int64_t nodes) {
    return (share * static_cast<double>(cells) - 0.5) * static_cast<double>(nodes - 1) / static_cast<double>(cells - 1);
  };
  return blend_vectors(node_of(spot.x, columns_, node_columns_), node_of(spot.y, rows_, node_rows_), node_columns_,
                       node_rows_,
                       [this](int64_t column, int64_t row) { return nodes_[row * node_columns_ + column]; });
}

/// Newton's method, on how far the spot lies to the east and to the north of the place.
Spot CurvilinearGrid::refine(Spot spot, LonLat place) const {
  constexpr int kMostSteps = 12;
  constexpr double kNudge = 1e-6;
  const EarthVector east = LonLat{place.lon + 90, 0}.vector();
  const EarthVector north = LonLat{place.lon, place.lat + 90}.vector();
  const auto miss = [&](Spot at) {
    const EarthVector vector = vector_at(at);
    return std::pair(dot(vector, east), dot(vector, north));
  };
  for (int step = 0; step < kMostSteps && std::abs(spot.x - 0.5) < 0.6 && std::abs(spot.y - 0.5) < 0.6; ++step) {
    const auto [e, n] = miss(spot);
    const auto [e_right, n_right] = miss({spot.x + kNudge, spot.y});
    const auto [e_below, n_below] = miss({spot.x, spot.y + kNudge});
    const double determinant = ((e_right - e) * (n_below - n) - (e_below - e) * (n_right - n)) / kNudge;
    const Spot move{(n * (e_below - e) - e * (n_below - n)) / determinant,
                    (e * (n_right - n) - n * (e_right - e)) / determinant};
    spot = {spot.x + move.x, spot.y + move.y};
    // The place on the far side of the Earth misses by nothing, too.
    if (std::abs(move.x) + std::abs(move.y) < 1e-4) return dot(vector_at(spot), place.vector()) > 0 ? spot : Spot();
  }
  return {};
}

Spot CurvilinearGrid::locate(LonLat place) const {
  if (last_.is_inside()) last_ = refine(last_, place);
  if (last_.is_inside()) return last_;
  const EarthVector wanted = place.vector();
  double closeness = least_closeness_;
  Spot start;
  for (const auto& [vector, spot] : starts_) {
    if (const double own = dot(vector, wanted); own > closeness) std::tie(closeness, start) = std::pair(own, spot);
  }
  last_ = start.exists() ? refine(start, place) : start;
  return last_;
}

}  // namespace spillway::jobs
