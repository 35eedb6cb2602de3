// The cases of shallow water on the sphere.
#include <cmath>

#include "apps/models/weather/cases/weather_case.h"
#include "apps/models/weather/sphere/balanced_noise.h"
#include "apps/models/weather/sphere/cases.h"
#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

Shape sphere_grid(const CaseSettings& settings, double usual_degrees) {
  const int64_t latitudes = std::llround(180 / settings.resolution.value_or(usual_degrees));
  Shape size = settings.grid_or({2 * latitudes, latitudes});
  if (size.size() != 2 || size[0] < 4 || size[1] < 4)
    refuse("the sphere needs ``grid=NLONxNLAT``, with at least 4 of each");
  return size;
}

Experiment on_sphere(const CaseSettings& settings, memory::Host& host, double usual_degrees, sphere::Setup setup) {
  setup.viscosity = settings.viscosity.value_or(setup.viscosity);
  setup.mean_level = settings.mean_level.value_or(setup.mean_level);
  if (settings.perturbation) sphere::add_balanced_noise(setup, *settings.perturbation, host.ram);
  return {sphere::make_shallow_water(std::move(setup), sphere_grid(settings, usual_degrees), settings.type())};
}

Experiment set_up_forecast(const CaseSettings& settings, memory::Host& host) {
  if (settings.init.empty()) refuse("forecast needs ``init``, a NetCDF file with geopotential on a pressure level");
  const auto open = [&settings, &host](const std::vector<std::string>& paths) {
    return sphere::Analysis(paths, settings.level.value_or(500), settings.member.value_or(0), host);
  };
  sphere::ForecastStart start =
      sphere::start_forecast(open(settings.init), settings.time, sphere_grid(settings, 1)[1], host.ram);
  Experiment experiment = on_sphere(settings, host, 1, start.setup);
  experiment.origin = start.source;
  experiment.members_in_file = start.snapshot.field->members();
  if (settings.verify.empty()) return experiment;
  experiment.plan_verifications = [&settings, open, start = std::move(start)](double end) {
    return plan_verification(open(settings.verify), start, end);
  };
  return experiment;
}

const std::array kSphereCases{
    Registered<WeatherCase>({"williamson2",
                             {"resolution", "tilt"},
                             [](const CaseSettings& settings, memory::Host& host) {
                               return on_sphere(settings, host, 2.5,
                                                sphere::steady_flow(settings.tilt.value_or(0) * sphere::kDegree));
                             }}),
    Registered<WeatherCase>({"williamson5",
                             {"resolution"},
                             [](const CaseSettings& settings, memory::Host& host) {
                               return on_sphere(settings, host, 2, sphere::mountain());
                             }}),
    Registered<WeatherCase>({"williamson6",
                             {"resolution"},
                             [](const CaseSettings& settings, memory::Host& host) {
                               return on_sphere(settings, host, 2.5, sphere::rossby_haurwitz_wave());
                             }}),
    Registered<WeatherCase>({"galewsky",
                             {"resolution", "bump"},
                             [](const CaseSettings& settings, memory::Host& host) {
                               return on_sphere(settings, host, 1, sphere::unstable_jet(settings.bump.value_or(120)));
                             }}),
    Registered<WeatherCase>({"forecast", {"resolution", "init", "time", "level", "member", "verify"}, set_up_forecast}),
};

}  // namespace
}  // namespace spillway::models
