#include "apps/models/weather/sphere/balanced_noise.h"

#include <cmath>

#include "apps/models/weather/sphere/geostrophy.h"
#include "apps/models/weather/sphere/water_stencil.h"

namespace spillway::models::sphere {
namespace {

/// A sum of plane waves through the globe. Their wave vectors are normal, which makes the correlation Gaussian.
std::shared_ptr<GlobalField> random_heights(const Perturbation& perturbation, memory::Budget& ram) {
  constexpr int kWaves = 128;
  constexpr double kPointsInLength = 2.5;
  const double length = perturbation.length.value_or(2e6) / kRadius;
  const auto circles = std::max<int64_t>(18, std::llround(180 * kDegree / length * kPointsInLength));
  std::vector<double> latitudes(circles + 1);
  for (int64_t j = 0; j <= circles; ++j)
    latitudes[j] = (180 * static_cast<double>(j) / static_cast<double>(circles) - 90) * kDegree;
  auto heights = std::make_shared<GlobalField>(ram, latitudes, 0, 2 * circles, false);
  std::array<std::array<double, 4>, kWaves> waves{};
  for (int number = 0; number < kWaves; ++number) {
    const RandomStream random = perturbation.random.branch(number);
    waves[number] = {random.normal(0) / length, random.normal(1) / length, random.normal(2) / length,
                     360 * kDegree * random.uniform(3)};
  }
  const double amplitude = perturbation.size.value_or(30) * std::sqrt(2.0 / kWaves);
  for (int64_t j = 0; j <= circles; ++j) {
    for (int64_t i = 0; i < heights->longitudes(); ++i) {
      const double x = std::cos(latitudes[j]) * std::cos(heights->longitude(i));
      const double y = std::cos(latitudes[j]) * std::sin(heights->longitude(i));
      const double z = std::sin(latitudes[j]);
      double sum = 0;
      for (const auto& wave : waves) sum += std::cos(wave[0] * x + wave[1] * y + wave[2] * z + wave[3]);
      (*heights)(j, i) = static_cast<float>(amplitude * sum);
    }
  }
  return heights;
}

/// Returns the greatest size of what it adds.
double add_field(Pattern& pattern, const std::shared_ptr<GlobalField>& field) {
  pattern = [before = std::move(pattern), field](double latitude, double first_longitude, std::span<double> values) {
    field->interpolate(latitude, first_longitude, values);
    std::vector<double> own(values.size());
    if (before) before(latitude, first_longitude, own);
    for (size_t i = 0; i < values.size(); ++i) values[i] += own[i];
  };
  const auto [least, greatest] = std::ranges::minmax(field->values());
  return std::max(-least, greatest);
}

}  // namespace

void add_balanced_noise(Setup& setup, const Perturbation& perturbation, memory::Budget& ram) {
  const std::shared_ptr<GlobalField> heights = random_heights(perturbation, ram);
  const Winds winds = geostrophic_winds(*heights, ram);
  GlobalField::close_poles(*winds[0], *winds[1]);
  setup.greatest_depth += add_field(setup.surface, heights);
  setup.first_speed += std::max(add_field(setup.eastward, winds[0]), add_field(setup.northward, winds[1]));
}

}  // namespace spillway::models::sphere
