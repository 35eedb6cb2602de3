#include "apps/jobs/simulate/simulate.h"

#include <fmt/ranges.h>

#include <cmath>

#include "apps/jobs/simulate/storm_options.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

/// Adds what decides the states and the frames. When the run ends may change.
void identify_simulation(RunIdentity& identity, const SimulateOptions& options, const models::Model& model,
                         const std::vector<Series>& all_series) {
  const grid::Grid& grid = model.grid();
  Shape size;
  for (const models::ModelFacts::Dimension& dimension : model.facts().dimensions)
    size.insert(size.begin(), dimension.cells);
  identity.add("the case", options.name);
  identity.add("``grid``", fmt::to_string(fmt::join(size, "x")));
  identity.add("``precision``", name_of(grid.type));
  std::vector<std::string> slices;
  for (const Series& series : all_series) {
    const auto names = collect(series.outputs, [&](size_t output) { return model.facts().outputs[output].name; });
    if (series.name.empty()) identity.add("``variables``", fmt::to_string(fmt::join(names, ",")));
    if (series.cells.empty()) continue;
    identity.add("``slice-variables``", fmt::to_string(fmt::join(names, ",")));
    slices.push_back(fmt::format("the cells {} of {}", fmt::join(series.cells, ","), series.name));
    identity.add("``slice``", fmt::to_string(fmt::join(slices, " and ")));
  }
  identity.add("``slice-every``", options.slices_every);
  identity.add("``statistics-every``", options.statistics_every);
  identify_storm(identity, options);
  identity.add("``dt``", options.dt);
  identity.add("``every``", options.every);
  identity.add("``viscosity``", options.viscosity);
  identity.add("``wind``", options.wind);
  identity.add("``tilt``", options.tilt);
  identity.add("``bump``", options.bump);
  identity.add("``level``", options.level);
  identity.add("``member``", options.member);
  if (options.symmetry)
    identity.add("``symmetry``", models::air::symmetry_names()[static_cast<size_t>(*options.symmetry)]);
  if (options.background)
    identity.add("``background``", models::air::background_names()[static_cast<size_t>(*options.background)]);
  if (options.boundary) identity.add("``boundary``", *options.boundary == grid::Boundary::wall ? "wall" : "periodic");
  if (!options.time.empty()) identity.add("``time``", options.time);
  identity.add_files("``init``", options.init);
  identity.add_files("``verify``", options.verify);
}

Timeline make_timeline(const SimulateOptions& options, const models::Experiment& experiment,
                       const Checkpoints& checkpoints) {
  const auto leads = collect(experiment.verifications,
                             [&](const models::Verification& verification) { return verification.lead_seconds(); });
  return {options, experiment.model->facts(), options.steps ? std::vector<double>() : leads,
          SimulationRun::earlier_pace(checkpoints)};
}

void note_uneven_intervals(Job& job, const SimulateOptions& options, const Timeline& timeline) {
  for (const auto& [option, every] : {std::pair("every", options.every),
                                      {"slice-every", options.slices_every},
                                      {"statistics-every", options.statistics_every}}) {
    if (every && std::abs(std::remainder(*every / timeline.dt(), 1)) > 1e-6)
      job.reporter().note(mention(option) + " is no multiple of ``dt``, so frames are written at the nearest steps");
  }
}

Outcome<SimulateResult> run_simulation(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  options.require_consistent();
  Job job(options.job, listener, stop, Checkpoints::are_kept(options.job));
  if (!options.job.out.empty()) job.claim_output(options.job.out);
  Checkpoints checkpoints(job, "simulate", Checkpoints::folder_beside(options.job.out));
  const std::vector<std::string> inputs = options.inputs();
  for (const std::string& path : {options.job.out, options.job.trace}) {
    if (!path.empty()) job.require_free(path, inputs, checkpoints.earlier() != nullptr);
  }
  // The parts of an earlier run are removed, and one of them could serve as `init`.
  std::error_code no_folder;
  for (const auto& part : std::filesystem::directory_iterator(Checkpoints::folder_beside(options.job.out), no_folder)) {
    if (part.path().extension() == ".nc") job.require_free(part.path(), inputs, true);
  }

  models::Experiment experiment = Registered<models::WeatherCase>::find(options.name)->set_up(options, job.host());
  if (experiment.plan_verifications)
    experiment.verifications = experiment.plan_verifications(Timeline(options, experiment.model->facts()).end());
  if (!experiment.origin.empty()) job.reporter().note("start: " + experiment.origin);
  job.require_same_inputs(inputs);
  const models::Model& model = *experiment.model;
  const Timeline timeline = make_timeline(options, experiment, checkpoints);
  experiment.model->fit_step(timeline.dt());
  note_uneven_intervals(job, options, timeline);
  const std::vector<Series> series = plan_series(options, model.facts());
  if (RunIdentity* identity = checkpoints.identity()) identify_simulation(*identity, options, model, series);
  for (size_t other = 1; other < series.size(); ++other) {
    const std::filesystem::path path = FrameFiles::path_of(options.job.out, series[other].name);
    if (path == options.job.trace)
      refuse("``trace`` names {}, which the run writes; give it another name", path.string());
    job.require_free(path, inputs, checkpoints.earlier() != nullptr);
  }
  Recorder recorder(job, model, options.job.out.empty() ? std::vector<Series>() : series, timeline);

  SimulationRun run(job, options, experiment, timeline, recorder, checkpoints);
  try {
    if (std::optional<Estimate> estimate = job.run(run)) return *estimate;
  } catch (const BlewUp& failure) {
    if (recorder.is_empty()) throw;
    recorder.publish();
    checkpoints.remove();  // It would lead to the same end.
    throw BlewUp(fmt::format("{}; {} keeps the {} from before", failure.message(), options.job.out,
                             counted(recorder.sound_frames(), "frame")));
  }
  if (job.leads()) recorder.publish();
  checkpoints.tidy();
  return run.result();
}

}  // namespace

Outcome<SimulateResult> simulate(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  return run_resumably(options.job, [&] { return run_simulation(options, listener, stop); });
}

}  // namespace spillway::jobs
