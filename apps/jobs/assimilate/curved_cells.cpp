#include "apps/jobs/assimilate/curved_cells.h"

#include <complex>
#include <optional>

#include "apps/jobs/assimilate/earth.h"

namespace spillway::jobs {
namespace {

using assimilation::Place;
/// A grid point, the next along its row, and the same two of the next row.
using Corners = std::array<Place, 4>;

double chord(const Place& one, const Place& other) {
  return std::hypot(one[0] - other[0], one[1] - other[1], one[2] - other[2]);
}

/// Where the ray through `corner` meets the plane that touches the globe at `centre`. It is NaN on the far side.
std::complex<double> on_tangent_plane(const Place& corner, const Place& centre) {
  const double longitude = std::atan2(centre[1], centre[0]);
  const double outwards = corner[0] * std::cos(longitude) + corner[1] * std::sin(longitude);
  const double sine = centre[2] / kEarthRadius;
  const double cosine = std::hypot(centre[0], centre[1]) / kEarthRadius;
  const double height = outwards * cosine + corner[2] * sine;
  return std::complex(corner[1] * std::cos(longitude) - corner[0] * std::sin(longitude),
                      corner[2] * cosine - outwards * sine) /
         (height > 0 ? height : NAN);
}

/// How far down and across the cell a place lies, by Newton's method on the bilinear map of its corners.
std::optional<std::array<double, 2>> shares_in(const Corners& corners, const Place& place) {
  constexpr int kSteps = 12;
  constexpr double kSlack = 1e-4;  // For coordinates that are stored as floats.
  std::array<std::complex<double>, 4> flat{};
  for (size_t i = 0; i < flat.size(); ++i) flat[i] = on_tangent_plane(corners[i], place);
  const auto cross = [](std::complex<double> a, std::complex<double> b) { return (std::conj(a) * b).imag(); };
  const std::complex<double> twist = flat[3] - flat[2] - flat[1] + flat[0];
  double down = 0.5;
  double across = 0.5;
  double change = 0;
  for (int step = 0; step < kSteps; ++step) {
    const std::complex<double> downwards = flat[2] - flat[0] + across * twist;
    const std::complex<double> along = flat[1] - flat[0] + down * twist;
    const std::complex<double> miss = flat[0] + across * (flat[1] - flat[0]) + down * downwards;
    const std::complex<double> mend =
        std::complex(cross(miss, along), cross(downwards, miss)) / cross(downwards, along);
    down -= mend.real();
    across -= mend.imag();
    change = std::abs(mend);
  }
  if (!(change < kSlack && std::abs(down - 0.5) < 0.5 + kSlack && std::abs(across - 0.5) < 0.5 + kSlack))
    return std::nullopt;
  return std::array{std::clamp(down, 0.0, 1.0), std::clamp(across, 0.0, 1.0)};
}

/// It allows for the bulge of the globe between the corners.
assimilation::Region region_of(const Corners& corners) {
  auto region = assimilation::Region::of_nothing();
  for (const Place& corner : corners) region.add(corner);
  const double size = chord(region.low, region.high);
  for (int axis = 0; axis < assimilation::kLevel; ++axis) {
    region.low[axis] -= size * (size / kEarthRadius + 1e-3);
    region.high[axis] += size * (size / kEarthRadius + 1e-3);
  }
  return region;
}

}  // namespace

void locate_in_curved_cells(std::span<assimilation::Observation> observations, size_t field, int64_t rows,
                            int64_t columns, const std::function<Place(int64_t, int64_t)>& place_of,
                            const StopFlag& stop) {
  std::vector<assimilation::Observation> own;
  own.reserve(std::ranges::count(observations, field, &assimilation::Observation::field));
  for (size_t number = 0; number < observations.size(); ++number) {
    if (observations[number].field == field) own.push_back({observations[number].place, 0, 0, {}, number});
  }
  const assimilation::Network network(std::move(own), {1, INFINITY, 0});  // Its `field` is the number in the table.
  for (int64_t row = 0; network.size() > 0 && row + 1 < rows; ++row) {
    stop.throw_if_requested();
    Corners corners{Place(), place_of(row, 0), Place(), place_of(row + 1, 0)};
    for (int64_t column = 0; column < columns; ++column) {
      const double width_before = chord(corners[0], corners[1]);
      corners = {corners[1], place_of(row, (column + 1) % columns), corners[3],
                 place_of(row + 1, (column + 1) % columns)};
      const bool is_open_seam =
          column + 1 == columns && (columns < 4 || chord(corners[0], corners[1]) > 1.5 * width_before);
      if (is_open_seam || std::isnan(corners[0][0] + corners[1][0] + corners[2][0] + corners[3][0])) continue;
      for (const int64_t near : network.near(region_of(corners)).observations) {
        auto& position = observations[network[near].field].position;
        const auto shares = std::isnan(position[0]) ? shares_in(corners, network[near].place) : std::nullopt;
        if (!shares) continue;
        position[0] = static_cast<double>(row) + (*shares)[0];
        position[1] = static_cast<double>(column) + (*shares)[1];
      }
    }
  }
}

}  // namespace spillway::jobs
