#include "apps/models/weather/sphere/geostrophy.h"

#include <cmath>

#include "apps/models/weather/sphere/shallow_water.h"
#include "apps/models/weather/sphere/water_stencil.h"

namespace spillway::models::sphere {

Winds geostrophic_winds(const GlobalField& height, memory::Budget& ram) {
  const std::vector<double>& latitudes = height.latitudes();
  const int64_t count = height.longitudes();
  const auto eastward = std::make_shared<GlobalField>(ram, latitudes, height.longitude(0), count, true);
  const auto northward = std::make_shared<GlobalField>(ram, latitudes, height.longitude(0), count, true);
  // Differences over a cell of the analysis, but over no less than a degree, below which the balance fails too.
  const double reach = std::max(kDegree, 360 * kDegree / static_cast<double>(count)) / 2;
  const double least_coriolis = 2 * kRotation * std::sin(15 * kDegree);
  std::vector<double> ahead(count);
  std::vector<double> behind(count);
  for (size_t j = 1; j + 1 < latitudes.size(); ++j) {
    const double latitude = latitudes[j];
    const double coriolis = 2 * kRotation * std::sin(latitude);
    const double gain = kGravity / kRadius * coriolis / std::max(coriolis * coriolis, least_coriolis * least_coriolis);
    const auto differentiate = [&](GlobalField& wind, double north, double east, double factor) {
      height.interpolate(latitude + north, height.longitude(0) + east, ahead);
      height.interpolate(latitude - north, height.longitude(0) - east, behind);
      for (int64_t i = 0; i < count; ++i) wind(j, i) = factor * (ahead[i] - behind[i]) / (2 * (north + east));
    };
    differentiate(*eastward, std::min(reach, 90 * kDegree - std::abs(latitude)), 0, -gain);
    differentiate(*northward, 0, std::min(reach / std::cos(latitude), 15 * kDegree), gain / std::cos(latitude));
  }
  return {eastward, northward};
}

}  // namespace spillway::models::sphere
