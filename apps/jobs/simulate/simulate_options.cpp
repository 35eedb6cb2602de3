#include "apps/jobs/simulate/simulate_options.h"

#include <algorithm>

#include "apps/jobs/simulate/storm_options.h"
#include "datasets/catalog/open_array.h"
#include "engine/assimilation/analysis.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

Shape parse_grid(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == 'X' || letter == ','; }, 'x');
  Shape size;
  double cells = 1;
  for (const std::string& part : split_list(text, 'x')) {
    cells *= static_cast<double>(
        size.emplace_back(parse_whole(part, {"from 1 to 1000000 for each axis, as in 512x64", 1, 1e6})));
  }
  if (size.size() < 2 || size.size() > 3) refuse("give two or three numbers, as in 512x64 or 256x256x64");
  if (cells > 1e13) refuse("that is more than 10^13 cells; give fewer");
  return size;
}

ElementType parse_precision(const std::string& text) {
  return parse_choice(text, {"f32", "f64", "fp32", "fp64", "float32", "float64"}) % 2 == 0 ? ElementType::f32
                                                                                           : ElementType::f64;
}

void add_slices(std::map<std::string, std::vector<std::string>>& slices, const std::string& text) {
  const std::vector<std::string> sides = split_list(text, '=');
  if (sides.size() != 2 || sides[0].empty() || split_list(sides[1]).empty())
    refuse("'{}' will not do; give one axis and the places along it, as in z=1km,5km", text);
  std::ranges::copy(split_list(sides[1]), std::back_inserter(slices[lower_case(sides[0])]));
}

void require_consistent_series(const SimulateOptions& options) {
  if (options.slices_every == 0 || options.statistics_every == 0)
    refuse("``slice-every`` and ``statistics-every`` must be more than 0");
  if (options.slices.empty() && (options.slices_every || !options.slice_variables.empty()))
    refuse("{} needs ``slice``, which says where to cut",
           mention(options.slices_every ? "slice-every" : "slice-variables"));
  if (options.job.out.empty() && (!options.slices.empty() || options.statistics_every))
    refuse("{} writes a file beside that of the frames; give ``out``",
           mention(options.slices.empty() ? "statistics-every" : "slice"));
}

void require_consistent_ensemble(const SimulateOptions& options) {
  if (!options.members && (options.perturbation_size || options.perturbation_length || options.mean_only))
    refuse("``perturbation``, ``perturbation-length`` and ``mean-only`` are for an ensemble; give ``members``");
  if (options.members && (!options.slices.empty() || options.statistics_every || options.variables == "none"))
    refuse("an ensemble writes whole fields; leave out ``slice``, ``statistics-every`` and ``variables=none``");
}

}  // namespace

void SimulateOptions::declare_grid(OptionTable& table) {
  table.add("grid", "SIZE", "NXxNZ or NXxNYxNZ; NLONxNLAT on the sphere (default: one that runs in seconds)",
            [this](const std::string& text) { grid = parse_grid(text); });
  table
      .real("resolution", resolution, {"from 0.001 to 45", 1e-3, 45},
            "Degrees between cells on the sphere, in place of ``grid``")
      .bearing = Bearing::indirect;
  table.add("precision", "f32|f64",
            "Of the state and the arithmetic (default: f32, or that of the file which is continued)",
            [this](const std::string& text) { precision = parse_precision(text); });
}

void SimulateOptions::declare_first_states(OptionTable& table) {
  table.files("init", init, "Analyses for forecast, an earlier output for atmosphere, or a first state of moist air");
  table.real("level", level, kPositive, "The pressure level in hPa (default: 500)");
  table.text("time", "INDEX|DATE", time, "Where in ``init`` to start (default: first for forecast, otherwise last)");
  table.whole("member", member, kNotNegative, "Of an ensemble (default: 0)");
}

void SimulateOptions::declare_perturbations(OptionTable& table) {
  table.real(
      "perturbation", perturbation_size, {"from 0 to 1000", 0, 1000},
      "The standard deviation of what sets members apart (default: 30 m of height on the sphere, otherwise 0.1 K)");
  table.add("perturbation-length", "LENGTH", "The distance over which it is correlated on the sphere (default: 2000km)",
            [this](const std::string& text) {
              perturbation_length = parse_length(text, {"from 100km to 10000km", 1e5, 1e7});
            });
  table.flag("mean-only", mean_only, "Write the mean and the spread, and not the members");
}

std::vector<std::string> SimulateOptions::inputs() const {
  std::vector<std::string> paths = init;
  paths.insert(paths.end(), verify.begin(), verify.end());
  if (!sounding.empty()) paths.push_back(sounding);
  return paths;
}

void SimulateOptions::declare(OptionTable& table) {
  const std::vector<std::string> cases = Registered<models::WeatherCase>::names();
  Option& chosen = table.add("CASE", "NAME", list_names(cases, SIZE_MAX),
                             [this, cases](const std::string& text) { name = cases[parse_choice(text, cases)]; });
  chosen.required = true;
  chosen.bearing = Bearing::indirect;

  table.begin_group("Grid and time");
  declare_grid(table);
  table.duration("until", until, "The simulated time at which to end, such as 900, 6h or 5d (default: the case's)")
      .bearing = Bearing::extent;
  table.whole("steps", steps, {"from 1 to 10^12", 1, 1e12}, "End after this many steps").bearing = Bearing::extent;
  table.duration("dt", dt, "The time step (default: from stability)");
  table
      .whole("steps-per-pass", steps_per_pass, {"from 1 to 1000", 1, 1000},
             "Steps that a slab takes in one visit (default: from the budgets)")
      .bearing = Bearing::none;

  table.begin_group("What to write");
  table.duration("every", every, "Simulated time between frames (default: the first and the last alone)");
  table.text("variables", "LIST", variables, "The fields of the frames, or all, or none (default: those of the state)");
  table
      .add("slice", "AXIS=PLACES", "Levels or sections for a file of their own, as in z=1km,5km or y=84km",
           [this](const std::string& text) { add_slices(slices, text); })
      .may_recur = true;
  table.duration("slice-every", slices_every, "Simulated time between slices (default: ``every``)");
  table.text("slice-variables", "LIST", slice_variables, "The fields of the slices (default: all)");
  table.duration("statistics-every", statistics_every,
                 "Simulated time between statistics of the whole domain, in a file of their own (default: none)");

  table.begin_group("Physics");
  table.real("viscosity", viscosity, kNotNegative,
             "In m2/s (default: 500 for supercell, 75 for density-current, 1 for heat, otherwise 0)");
  table.choice<models::air::Symmetry>(
      "symmetry", symmetry, models::air::symmetry_names(),
      "A round bubble in 3D, or the 2D case in one plane (default: auto, round where it fits)");
  table.choice<models::air::Background>("background", background, models::air::background_names(),
                                        "For rest (default: neutral)");
  table.real("wind", wind, {"from -200 to 200", -200, 200},
             "A uniform wind in m/s (default: 20 for gravity-wave, otherwise 0)");
  table.real("tilt", tilt, {"from -180 to 180", -180, 180},
             "Degrees between flow and equator, for williamson2 (default: 0)");
  table.real("bump", bump, {"from -5000 to 5000", -5000, 5000}, "Metres of disturbance, for galewsky (default: 120)");
  table.choice<grid::Boundary>("boundary", boundary, {"periodic", "wall"}, "For heat (default: periodic)");

  declare_storm_options(table, *this);

  table.begin_group("Starting from files");
  declare_first_states(table);
  table.files("verify", verify, "Later analyses to score a forecast against, or a run's frames for any other ensemble");

  table.begin_group("Ensembles");
  table.whole("members", members, {"from 2 to 1024", 2, assimilation::kMostMembers},
              "Run so many members of ``init``, or else perturbed copies of the first state (default: one run)");
  declare_perturbations(table);
  job.declare(table, "A NetCDF file for the frames (default: nothing is saved)", Resumable::yes);
  job.declare_ranks(table);
}

void SimulateOptions::require_consistent() const {
  for (const auto& [option, is_given] : given()) {
    std::vector<std::string> cases;
    for (const models::WeatherCase& known : Registered<models::WeatherCase>::all()) {
      if (contains(known.options, option)) cases.push_back(known.name);
    }
    if (!is_given || contains(cases, name) || (members && option == "verify")) continue;
    refuse("{} is for {}, not for {}; {}", mention(option), list_names(cases), name,
           option == "init" ? "to go on from a frame, name forecast on the sphere, and atmosphere for other air"
                            : "leave it out");
  }
  for (const std::string& path : init) {
    if (const catalog::ArrayName parts(path); !parts.name.empty())
      refuse("``init`` takes whole files, and finds the fields itself; leave out ':{}'", parts.name);
  }
  if (job.out.ends_with(".png") || job.out.ends_with(".gif") || job.out.ends_with(".mp4"))
    refuse("simulate writes NetCDF; end ``out`` in .nc, and draw that file with 'spillway render'");
  if (job.out.ends_with(".zarr"))
    refuse("simulate writes NetCDF; end ``out`` in .nc, and make a store of that with 'spillway convert'");
  if (resolution && !grid.empty()) refuse("``resolution`` and ``grid`` both set the grid; give one of them");
  if (dt == 0 || every == 0 || until == 0) refuse("``dt``, ``every`` and ``until`` must be more than 0");
  require_consistent_series(*this);
  require_consistent_ensemble(*this);
}

}  // namespace spillway::jobs
