#include "apps/jobs/assimilate/assimilate_options.h"

#include "apps/jobs/compute/commands.h"
#include "apps/jobs/simulate/storm_options.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/system/file.h"

namespace spillway::jobs {
namespace {

Distance parse_distance(const std::string& text) {
  const std::string lower = lower_case(text, " ");
  if (lower == "inf" || lower == "none") return {};
  if (lower.ends_with('m')) return {parse_length(text, kPositive), Distance::Unit::metres};
  for (const std::string_view ending : {"degrees", "deg", "°"}) {
    if (lower.ends_with(ending))
      return {parse_real(lower.substr(0, lower.size() - ending.size()), kPositive), Distance::Unit::degrees};
  }
  return {parse_real(text, kPositive)};
}

std::vector<std::string> cycled_cases() {
  std::vector<std::string> names{"lorenz96", "lorenz63"};
  for (const models::WeatherCase& known : Registered<models::WeatherCase>::all()) {
    if (contains(known.options, "resolution")) names.push_back(known.name);
  }
  return names;
}

}  // namespace

AssimilateOptions::Kind AssimilateOptions::kind() const {
  if (name.empty()) return Kind::files;
  return name.starts_with("lorenz") ? Kind::lorenz : Kind::cycles;
}

void AssimilateOptions::take_picture_for_plot() {
  if (lower_case(job.out).ends_with(".png") && plot.empty()) plot = std::exchange(job.out, "");
}

void AssimilateOptions::declare(OptionTable& table) {
  const std::vector<std::string> cases = cycled_cases();
  table
      .add("CASE", "NAME",
           "The model to cycle: " + list_names(cases, SIZE_MAX) + " (default: none, for one analysis of ``ensemble``)",
           [this, cases](const std::string& text) {
             if (sys::is_plain_file(text))
               refuse("'{}' is a file, and no model; put quotes round a pattern after ``ensemble``", text);
             name = cases[parse_choice(text, cases)];
           })
      .bearing = Bearing::indirect;
  declare_files(table);
  declare_observations(table);
  declare_filter(table);
  declare_cycles(table);
  declare_lorenz(table);
  table.begin_group("Reading tables");
  job.declare_reading(table);
  job.declare(table, "The analysis, the frames of a cycled run, or the scores of each of Lorenz's cycles",
              Resumable::yes);
  job.declare_ranks(table);
}

void AssimilateOptions::declare_files(OptionTable& table) {
  table.begin_group("An ensemble in files");
  Option& ensemble =
      table.add("ensemble", "FILE[:NAME]",
                "The members, along an axis or in the files of a pattern. NAME may be a list such as z,t, "
                "and without it all fields are analysed",
                [this](const std::string& text) { ensembles.push_back(text); });
  ensemble.may_recur = true;
  ensemble.array = &held_ensemble;
  ensemble.bearing = Bearing::indirect;
  table.text("name", "NAME", array_name, "What to call a variable that has no name of its own (default: data)");
  table.text("member-axis", "NAME", member_axis,
             "The axis of the members (default: the one called member, number, realization or the like)");
  declare_selection(table, selection);
  storage.declare(table);
}

void AssimilateOptions::declare_observations(OptionTable& table) {
  table.begin_group("Observations");
  table
      .text("obs,observations", "FILE[:NAME]", observations,
            "A table with the columns lat, lon, value and sd, and where needed variable, level and time")
      .bearing = Bearing::indirect;
  table.real("sd", sd, kPositive,
             "The standard deviation of their errors, for a table without one and for twin experiments (default there: "
             "10 m on the sphere, 1 for lorenz96, and the root of 2 for lorenz63)");
  table.duration("window", window,
                 "How far before or after the ensemble's times they may lie (default: 0, or half of ``every``)");
  table.real("gross-error", gross_error, kPositive,
             "Leave out those that depart from the mean by more than so many standard deviations (default: none)");
  table.whole("stations", stations, {"from 1 to 10^7", 1, 1e7},
              "For a twin experiment on the sphere: observe the height of one more member at so many random places");
}

void AssimilateOptions::declare_filter(OptionTable& table) {
  table.begin_group("The filter");
  table.choice<Filter>("method", method, filter_names(), "The last two are for Lorenz's models (default: letkf)");
  table.add(
      "radius", "DISTANCE",
      "Gaspari and Cohn's c, such as 900km, or in the grid's own units. Observations reach twice as far (default: "
      "7.28 for lorenz96, none for lorenz63)",
      [this](const std::string& text) { radius = parse_distance(text); });
  table.add("vertical-radius", "DISTANCE",
            "The same along the levels, in the logarithm of pressure or their own units (default: none)",
            [this](const std::string& text) { vertical_radius = parse_distance(text); });
  table.real("inflation", inflation, {"from 0.5 to 10, such as 1.05", 0.5, 10},
             "Multiplies the anomalies after each analysis (default: 1, but 1.04 for Lorenz's models)");
}

void AssimilateOptions::declare_cycles(OptionTable& table) {
  table.begin_group("Cycling a model");
  table.whole("members", members, {"from 2 to 100000", 2, 1e5},
              "At most 1024, but for particles (default: 20, or 800 particles)");
  table.whole("cycles", cycles, {"from 1 to 10^6", 1, 1e6},
              "How often to forecast and analyse (default: 20 on the sphere, otherwise 1000)");
  table.whole("spin-up", spin_up, kNotNegative,
              "Cycles that the mean scores leave out (default: 400 for lorenz96, 64 for lorenz63, and otherwise half)");
  table.text("plot", "PATH", plot, "A .png file for the error and the spread of each cycle").bearing = Bearing::extent;
  table.begin_group("Cycling on the sphere");
  table.duration("every", every, "Simulated time between analyses (default: 6h)");
  declare_grid(table);
  table.duration("dt", dt, "The time step (default: from stability)");
  table.real("viscosity", viscosity, kNotNegative, "In m2/s (default: 0)");
  declare_first_states(table);
  declare_perturbations(table);
  table.text("variables", "LIST", variables, "The fields of the frames, or all (default: those of the state)");
}

void AssimilateOptions::declare_lorenz(OptionTable& table) {
  table.begin_group("Lorenz's models");
  table.whole("size", size, {"from 4 to 100000", 4, 1e5},
              "The variables of lorenz96, at most 1000 for enkf and particle (default: 40)");
  table.whole("obs-stride", stride, kAtLeastOne, "Observe every so many of the variables (default: 1)");
  table.flag("rotate", rotates, "Turn the anomalies at random after each analysis, keeping the mean");
  table.real("jitter", jitter, {"from 0 to 100", 0, 100},
             "Scales the noise that copies of a particle get (default: 1)");
  table.real("threshold", threshold, {"from 0 to 1", 0, 1},
             "Resample particles once their effective number falls to this share (default: 0.2)");
}

void AssimilateOptions::require_fitting_options() const {
  using enum Kind;
  struct Use {
    const char* option;
    bool is_given;
    std::vector<Kind> kinds;
  };
  const std::vector<Kind> models{Kind::cycles, lorenz};
  const std::vector<Kind> weather{files, Kind::cycles};
  const auto given_any = [this](std::initializer_list<const char*> names) {
    return std::ranges::find_if(names, [&](const char* one) { return job.course.contains(one); });
  };
  std::vector<Use> uses{{"ensemble", !ensembles.empty() || !held_ensemble.empty(), {files}},
                        {"obs", !observations.empty(), weather},
                        {"plot", !plot.empty(), models},
                        {"resolution", resolution.has_value(), {Kind::cycles}}};
  const auto add = [&](std::initializer_list<const char*> names, const std::vector<Kind>& kinds) {
    if (const auto* const found = given_any(names); found != names.end()) uses.push_back({*found, true, kinds});
  };
  add({"name", "member-axis", "sel", "nearest", "chunks", "compression", "shards", "zarr-format", "vertical-radius"},
      {files});
  add({"window", "gross-error"}, weather);
  add({"members", "cycles", "spin-up"}, models);
  add({"stations", "every", "grid", "precision", "dt", "viscosity", "init", "level", "time", "member", "perturbation",
       "perturbation-length", "mean-only", "variables"},
      {Kind::cycles});
  add({"size", "obs-stride", "rotate", "jitter", "threshold"}, {lorenz});
  const std::array<const char*, 3> kinds{"an ensemble in files", "a model on the sphere", "Lorenz's models"};
  for (const Use& use : uses) {
    if (!use.is_given || contains(use.kinds, kind())) continue;
    refuse("{} is for {}; {}", mention(use.option), kinds[static_cast<size_t>(use.kinds[0])],
           kind() == files
               ? "name a model first, as in 'assimilate lorenz96', or leave it out"
               : (use.kinds.size() > 1 || use.kinds[0] != files ? "leave it out" : "leave it or the model out"));
  }
  if (kind() == files && (!uses[0].is_given || observations.empty() || job.out.empty()))
    refuse(
        "an analysis needs ``ensemble``, ``obs`` and ``out``; give them, or name a model to cycle, such as lorenz96");
  if (kind() == Kind::cycles && observations.empty() == !stations)
    refuse("give either ``obs`` with a table of observations, or ``stations`` for a twin experiment");
  if (!plot.empty() && !lower_case(plot).ends_with(".png")) refuse("``plot`` is a picture; end it in .png");
  if (spin_up >= this->cycles.value_or(kind() == lorenz ? 1000 : 20))
    refuse("``spin-up`` leaves no cycle to score; give more ``cycles``");
  require_fitting_method();
}

void AssimilateOptions::require_fitting_method() const {
  const std::string chosen = mention("method", filter_names()[static_cast<size_t>(method)]);
  if (method > Filter::etkf && kind() != Kind::lorenz)
    refuse("{} is for Lorenz's models; choose letkf or etkf", chosen);
  if (method != Filter::letkf && (radius || vertical_radius))
    refuse("{} has no localization; leave out the radius", chosen);
  if (method == Filter::letkf && !radius && kind() != Kind::lorenz)
    refuse("the LETKF needs ``radius``, such as 900km; ``method=etkf`` lets every observation reach everywhere");
  if (method == Filter::particle ? inflation || rotates : jitter || threshold)
    refuse("``jitter`` and ``threshold`` are for particles, and ``inflation`` and ``rotate`` for the other methods");
  if (method != Filter::particle && members > assimilation::kMostMembers)
    refuse("{} takes at most {} ``members``", chosen, assimilation::kMostMembers);
}

}  // namespace spillway::jobs
