#include "apps/weather/sphere/global_field.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace spillway::sphere {

using std::numbers::pi;

bool is_at_pole(double latitude) { return std::abs(latitude) > pi / 2 - 1e-5; }

GlobalField::GlobalField(Budget& ram, std::vector<double> latitudes, double first_longitude, int64_t longitudes,
                         bool is_wind)
    : reservation_(ram, latitudes.size() * longitudes * sizeof(float), "the analysis"),
      latitudes_(std::move(latitudes)),
      first_longitude_(first_longitude),
      longitudes_(longitudes),
      is_wind_(is_wind),
      values_(latitudes_.size() * longitudes) {}

double GlobalField::longitude(int64_t i) const {
  return first_longitude_ + 2 * pi * static_cast<double>(i) / static_cast<double>(longitudes_);
}

GlobalField::Circle GlobalField::circle(int64_t number) const {
  const int64_t count = std::ssize(latitudes_);
  if (number >= 0 && number < count) return {static_cast<size_t>(number), latitudes_[number], false};
  const bool north = number >= count;
  const int64_t inwards =
      (north ? number - count : -1 - number) + (is_at_pole(north ? latitudes_.back() : latitudes_[0]) ? 1 : 0);
  const size_t index = north ? count - 1 - inwards : inwards;
  return {index, (north ? pi : -pi) - latitudes_[index], true};
}

void GlobalField::interpolate(double latitude, double first_longitude, std::span<double> out) const {
  const int64_t above = std::upper_bound(latitudes_.begin(), latitudes_.end(), latitude) - latitudes_.begin();
  const double per_radian = static_cast<double>(longitudes_) / (2 * pi);
  const double step = static_cast<double>(longitudes_) / static_cast<double>(out.size());
  std::fill(out.begin(), out.end(), 0);
  for (int64_t number = above - 2; number < above + 2; ++number) {
    const Circle from = circle(number);
    double weight = from.beyond_pole && is_wind_ ? -1 : 1;
    for (int64_t other = above - 2; other < above + 2; ++other) {
      if (other != number) weight *= (latitude - circle(other).latitude) / (from.latitude - circle(other).latitude);
    }
    const double first = (first_longitude - first_longitude_ + (from.beyond_pole ? pi : 0)) * per_radian;
    const std::span<const float> line = values().subspan(from.index * longitudes_, longitudes_);
    for (size_t i = 0; i < out.size(); ++i)
      out[i] += weight * interpolate_round(line, first + static_cast<double>(i) * step);
  }
}

void GlobalField::regrid(double latitude, double first_longitude, double cell_height, std::span<double> out) const {
  const double cell_width = 2 * pi / static_cast<double>(out.size());
  const auto parts = [](double cells) { return std::max(1, static_cast<int>(std::lround(cells))); };
  const int across = parts(static_cast<double>(longitudes_) / static_cast<double>(out.size()));
  const int up = parts(cell_height * static_cast<double>(latitudes_.size()) / pi);
  std::vector<double> samples(out.size());
  std::fill(out.begin(), out.end(), 0);
  for (int j = 0; j < up; ++j) {
    for (int i = 0; i < across; ++i) {
      interpolate(latitude + cell_height * ((j + 0.5) / up - 0.5),
                  first_longitude + cell_width * ((i + 0.5) / across - 0.5), samples);
      for (size_t cell = 0; cell < out.size(); ++cell) out[cell] += samples[cell] / (across * up);
    }
  }
}

}  // namespace spillway::sphere
