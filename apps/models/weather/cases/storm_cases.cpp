// The cases of the moist atmosphere.
#include "apps/models/weather/cases/storm_cases.h"

#include <cmath>

#include "apps/models/weather/storm/first_state_file.h"
#include "apps/models/weather/storm/input_sounding.h"
#include "apps/models/weather/storm/storm.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

struct StormCase {
  const char* title;
  Shape grid;
  double width;
  double height;
  storm::Sounding (*sounding)(const Direction& z);
  storm::Physics physics;
  storm::Bubble bubble;  // In the middle of the domain, whatever its x and y say.
  bool is_saturated;
  double duration;
};

StormCase supercell() {
  return {.title = "Supercell",
          .grid = {84, 84, 40},
          .width = 168e3,
          .height = 20e3,
          .sounding = storm::supercell_sounding,
          .physics = {.viscosity = 500, .sponge = 5000},
          .bubble = {{0, 0, 1500}, 10e3, 1500, 3},
          .is_saturated = false,
          .duration = 7200};
}

StormCase moist_bubble() {
  return {.title = "Moist bubble",
          .grid = {200, 100},
          .width = 20e3,
          .height = 10e3,
          .sounding = storm::saturated_sounding,
          .physics = {.rains = false},
          .bubble = {{0, 0, 2000}, 2000, 2000, 2},
          .is_saturated = true,
          .duration = 1000};
}

/// A domain without a grid keeps the case's spacing. A grid without a domain keeps its width, with square cells.
void lay_out_storm(storm::Setup& setup, const CaseSettings& settings, const StormCase& usual) {
  std::vector<double> lengths = settings.domain;
  Shape size = settings.grid;
  for (size_t axis = 0; settings.grid.empty() && axis < lengths.size(); ++axis) {
    const double spacing = axis + 1 == lengths.size() ? usual.height / static_cast<double>(usual.grid.back())
                                                      : usual.width / static_cast<double>(usual.grid.front());
    size.push_back(std::max<int64_t>(1, std::llround(lengths[axis] / spacing)));
  }
  if (size.empty()) size = usual.grid;
  setup.is_3d = size.size() == 3;
  if (lengths.empty()) {
    lengths = {usual.width, usual.width / static_cast<double>(size[0]) * static_cast<double>(size[1]), usual.height};
  } else if (lengths.size() != size.size()) {
    refuse("``domain`` has {} lengths and ``grid`` has {} counts; give as many of each", lengths.size(), size.size());
  }
  const auto direction = [](int64_t cells, double length) {
    return Direction{cells, length / static_cast<double>(cells)};
  };
  setup.x = direction(size.front(), lengths.front());
  if (setup.is_3d) setup.y = direction(size[1], lengths[1]);
  setup.z = direction(size.back(), lengths.back());
}

storm::Bubble place_bubble(const CaseSettings::BubbleWish& wish, const storm::Setup& setup,
                           const storm::Bubble& usual) {
  if (wish.centre[1] && !setup.is_3d) refuse("``bubble`` has a y, and this grid has none; leave it out");
  if (wish.radius.value_or(INFINITY) <= setup.x.spacing / 2 ||
      wish.vertical_radius.value_or(INFINITY) <= setup.z.spacing / 2)
    refuse("a bubble is no larger than a cell; make it larger, and write km where its lengths are in those");
  storm::Bubble bubble{{setup.x.middle(), setup.y.middle(), usual.centre[2]},
                       wish.radius.value_or(usual.radius),
                       wish.vertical_radius.value_or(usual.vertical_radius),
                       wish.warming.value_or(usual.warming)};
  const std::array directions{setup.x, setup.y, setup.z};
  for (size_t axis = 0; axis < directions.size(); ++axis) {
    const Direction& direction = directions[axis];
    const double centre = bubble.centre[axis] = wish.centre[axis].value_or(bubble.centre[axis]);
    if (centre >= direction.first_edge && centre <= direction.first_edge + direction.length()) continue;
    refuse(
        "a bubble has its centre at {} = {:g} m, and the domain reaches from {:g} to {:g} m; move it with ``bubble``",
        "xyz"[axis], centre, direction.first_edge, direction.first_edge + direction.length());
  }
  return bubble;
}

/// A cell that lies partly in the layer has that share of the tracer.
void add_tracer(storm::Setup& setup, std::array<double, 2> layer) {
  if (layer[0] >= setup.z.length())
    refuse("``tracer`` begins at {:g} m, above the top at {:g} m; choose a lower layer", layer[0], setup.z.length());
  const int own = storm::kTracers + static_cast<int>(setup.tracers.size());
  setup.read = [own, layer, z = setup.z, others = setup.read](int field, int64_t y, Range levels,
                                                              std::span<double> lines) {
    if (field != own) return others && others(field, y, levels, lines);
    const size_t columns = lines.size() / levels.count;
    for (int64_t line = 0; line < levels.count; ++line) {
      const auto floor = static_cast<double>(levels.first + line);
      const double share = std::min(layer[1] / z.spacing, floor + 1) - std::max(layer[0] / z.spacing, floor);
      std::ranges::fill(lines.subspan(line * columns, columns), std::max(share, 0.0));
    }
    return true;
  };
  int number = 1;
  while (contains(setup.tracers, fmt::format("tracer{}", number))) ++number;
  setup.tracers.push_back(fmt::format("tracer{}", number));
}

void choose_physics(storm::Physics& physics, const CaseSettings& settings, const Direction& z) {
  if (settings.closure == storm::Closure::smagorinsky && physics.closure != settings.closure) physics.viscosity = 0;
  physics.closure = settings.closure.value_or(physics.closure);
  physics.viscosity = settings.viscosity.value_or(physics.viscosity);
  physics.coriolis = settings.coriolis.value_or(physics.coriolis);
  physics.rains = settings.rains.value_or(physics.rains);
  physics.sponge = settings.sponge.value_or(physics.sponge);
  if (settings.sponge > 0 && physics.sponge <= z.spacing / 2)
    refuse("a ``sponge`` of {:g} m reaches no level; make it deeper, as in 5km, or give 0", physics.sponge);
  if (physics.sponge > z.length())
    refuse("the sponge is {:g} m deep, and the domain only {:g} m; make ``sponge`` shallower", physics.sponge,
           z.length());
}

/// `frame` is null unless the first state comes from a file.
Experiment set_up_storm(const CaseSettings& settings, const StormCase& usual, const std::shared_ptr<StoredFrame>& frame,
                        memory::Host& host) {
  storm::Setup setup{.title = usual.title, .physics = usual.physics, .duration = usual.duration};
  const auto sounding_for = [&](const Direction& z) {
    return settings.sounding.empty() ? usual.sounding(z) : storm::read_input_sounding(settings.sounding, z, host);
  };
  if (frame) {
    storm::read_first_state(setup, frame, settings.time, {sounding_for, !settings.sounding.empty()});
    settings.require_grid_of(*frame);
  } else {
    if (!settings.time.empty()) refuse("``time`` chooses a frame of ``init``; give that too, or leave it out");
    if (settings.member) refuse("``member`` chooses one of ``init``; give that too, or leave it out");
    lay_out_storm(setup, settings, usual);
    storm::require_possible_grid(setup);
    setup.sounding = sounding_for(setup.z);
    setup.physics.sponge = std::min(setup.physics.sponge, setup.z.length() / 4);
  }
  choose_physics(setup.physics, settings, setup.z);
  setup.is_saturated = usual.is_saturated && settings.sounding.empty();
  for (const auto& wish : settings.bubbles.value_or(std::vector<CaseSettings::BubbleWish>(frame ? 0 : 1)))
    setup.bubbles.push_back(place_bubble(wish, setup, usual.bubble));
  if (setup.tracers.size() + settings.tracers.size() > storm::kMostTracers)
    refuse("a run takes at most {} tracers; give fewer", storm::kMostTracers);
  for (const auto& layer : settings.tracers) add_tracer(setup, layer);
  setup.perturbation = settings.perturbation;
  if (!frame) return {storm::make_storm(std::move(setup), settings.type())};
  return {storm::make_storm(std::move(setup), settings.precision.value_or(frame->type)), frame->account(),
          frame->unused, frame->members};
}

WeatherCase storm_case(const char* name, StormCase (*usual)()) {
  const auto set_up = [usual](const CaseSettings& settings, memory::Host& host) {
    if (settings.init.size() > 1) refuse("a first state is one file, and ``init`` has {}", settings.init.size());
    return set_up_storm(
        settings, usual(),
        settings.init.empty() ? nullptr : std::make_shared<StoredFrame>(settings.init[0], host, settings.member), host);
  };
  return {name, storm_options(), set_up};
}

const std::array kStormCases{Registered<WeatherCase>(storm_case("moist-bubble", moist_bubble)),
                             Registered<WeatherCase>(storm_case("supercell", supercell))};

}  // namespace

Experiment continue_storm(const CaseSettings& settings, const std::shared_ptr<StoredFrame>& frame, memory::Host& host) {
  StormCase usual = supercell();
  usual.title = "Moist atmosphere";
  usual.sounding = [](const Direction&) -> storm::Sounding {
    refuse("``init`` has theta_perturbation, and no sounding that it departs from; give ``sounding``, or theta itself");
  };
  usual.physics = {.closure = storm::Closure::smagorinsky};
  usual.duration = 3600;
  return set_up_storm(settings, usual, frame, host);
}

}  // namespace spillway::models
