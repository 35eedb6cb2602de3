// The cases of the compressible atmosphere.
#include "apps/models/weather/atmosphere/restart.h"
#include "apps/models/weather/cases/storm_cases.h"
#include "apps/models/weather/storm/first_state_file.h"
#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

WeatherCase air_case(const std::string& name, air::Setup (*make)(const Shape&, air::Symmetry), const Shape& usual_grid,
                     std::vector<std::string> options = {"symmetry", "wind"}) {
  const auto set_up = [=](const CaseSettings& settings, memory::Host& /*host*/) -> Experiment {
    const Shape size = settings.grid_or(usual_grid);
    if (size.back() < 2) refuse("``grid`` needs at least 2 cells in z, which comes last");
    if (settings.symmetry && size.size() != 3) refuse("``symmetry`` is for 3D; give ``grid=NXxNYxNZ``");
    const air::Symmetry symmetry = settings.symmetry.value_or(air::Symmetry::automatic);
    air::Setup setup = make(size, symmetry);
    setup.background = settings.background.value_or(setup.background);
    setup.viscosity = settings.viscosity.value_or(setup.viscosity);
    if (settings.wind) air::set_wind(setup, symmetry, *settings.wind);
    setup.perturbation = settings.perturbation;
    return {air::make_atmosphere(std::move(setup), settings.type())};
  };
  return {name, std::move(options), set_up};
}

Experiment continue_atmosphere(const CaseSettings& settings, memory::Host& host) {
  if (settings.init.size() != 1) refuse("atmosphere needs ``init`` with one file, which an earlier run wrote");
  const auto frame = std::make_shared<StoredFrame>(settings.init[0], host, settings.member);
  if (storm::is_moist(*frame)) return continue_storm(settings, frame, host);
  for (const auto& [option, is_given] : settings.given()) {
    if (is_given && option != "init" && option != "time" && option != "member")
      refuse("{} is for moist air, and {} is dry; leave it out", mention(option), frame->path());
  }
  air::Setup setup = air::read_restart(frame, settings.time);
  settings.require_grid_of(*frame);
  setup.viscosity = settings.viscosity.value_or(setup.viscosity);
  setup.perturbation = settings.perturbation;
  return {air::make_atmosphere(std::move(setup), settings.precision.value_or(frame->type)), frame->account(),
          frame->unused, frame->members};
}

const std::array kAirCases{
    Registered<WeatherCase>(air_case("thermal", air::thermal, {200, 100})),
    Registered<WeatherCase>(air_case("density-current", air::density_current, {512, 64})),
    Registered<WeatherCase>(air_case("gravity-wave", air::gravity_wave, {300, 40})),
    Registered<WeatherCase>(air_case("rest", air::rest, {100, 50}, {"symmetry", "wind", "background"})),
    Registered<WeatherCase>({"atmosphere", storm_options(), continue_atmosphere}),
};

}  // namespace
}  // namespace spillway::models
