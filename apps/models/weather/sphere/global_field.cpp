#include "apps/models/weather/sphere/global_field.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace spillway::models::sphere {

using std::numbers::pi;

bool is_at_pole(double latitude) { return std::abs(latitude) > pi / 2 - 1e-5; }

GlobalField::GlobalField(memory::Budget& ram, std::vector<double> latitudes, double first_longitude, int64_t longitudes,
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
  const size_t index = north ? 2 * (count - 1) - number : -number;
  return {index, (north ? pi : -pi) - latitudes_[index], true};
}

std::complex<double> GlobalField::wave_at_pole(bool north, int wavenumber) const {
  std::array<std::complex<double>, 2> means{};
  std::array<double, 2> squared_distances{};
  for (const size_t ring : {0, 1}) {
    const size_t index = north ? latitudes_.size() - 2 - ring : 1 + ring;
    for (int64_t i = 0; i < longitudes_; ++i)
      means[ring] += double{(*this)(index, i)} * std::polar(1.0, wavenumber * longitude(i));
    means[ring] /= static_cast<double>(longitudes_);
    squared_distances[ring] = std::pow(pi / 2 - std::abs(latitudes_[index]), 2);
  }
  return (means[0] * squared_distances[1] - means[1] * squared_distances[0]) /
         (squared_distances[1] - squared_distances[0]);
}

void GlobalField::close_pole(bool north) {
  std::fill_n(&(*this)(north ? latitudes_.size() - 1 : 0, 0), longitudes_, wave_at_pole(north, 0).real());
}

void GlobalField::close_poles(GlobalField& eastward, GlobalField& northward) {
  for (const bool north : {false, true}) {
    // As complex numbers in the plane of the equator: the directions at longitude 0, and the wind.
    const std::complex<double> east(0, 1);
    const std::complex<double> northwards(north ? -1 : 1, 0);
    const std::complex<double> wind =
        east * eastward.wave_at_pole(north, 1) + northwards * northward.wave_at_pole(north, 1);
    for (const auto& [field, direction] : {std::pair(&eastward, east), {&northward, northwards}}) {
      for (int64_t i = 0; i < field->longitudes_; ++i) {
        (*field)(north ? field->latitudes_.size() - 1 : 0, i) =
            (wind / (direction * std::polar(1.0, field->longitude(i)))).real();
      }
    }
  }
}

void GlobalField::interpolate(double latitude, double first_longitude, std::span<double> out) const {
  const int64_t above = std::ranges::upper_bound(latitudes_, latitude) - latitudes_.begin();
  const double per_radian = static_cast<double>(longitudes_) / (2 * pi);
  const double step = static_cast<double>(longitudes_) / static_cast<double>(out.size());
  std::ranges::fill(out, 0);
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
  std::ranges::fill(out, 0);
  for (int j = 0; j < up; ++j) {
    for (int i = 0; i < across; ++i) {
      interpolate(latitude + cell_height * ((j + 0.5) / up - 0.5),
                  first_longitude + cell_width * ((i + 0.5) / across - 0.5), samples);
      for (size_t cell = 0; cell < out.size(); ++cell) out[cell] += samples[cell] / (across * up);
    }
  }
}

}  // namespace spillway::models::sphere
