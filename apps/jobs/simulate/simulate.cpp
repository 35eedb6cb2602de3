#include "apps/jobs/simulate/simulate.h"

#include <fmt/ranges.h>

#include <cmath>

namespace spillway::jobs {
namespace {

/// Adds what decides the states and the frames. When the run ends may change.
void identify_simulation(RunIdentity& identity, const SimulateOptions& options, const models::Model& model,
                         const std::vector<size_t>& outputs) {
  const grid::Grid& grid = model.grid();
  Shape size;
  for (const models::ModelFacts::Dimension& dimension : model.facts().dimensions)
    size.insert(size.begin(), dimension.cells);
  const auto variables = collect(outputs, [&](size_t output) { return model.facts().outputs[output].name; });
  identity.add("the case", options.name);
  identity.add("``grid``", fmt::to_string(fmt::join(size, "x")));
  identity.add("``precision``", name_of(grid.type));
  identity.add("``variables``", fmt::to_string(fmt::join(variables, ",")));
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

Outcome<SimulateResult> run_simulation(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  options.require_consistent();
  Job job(options.job, listener, stop, Checkpoints::are_kept(options.job));
  if (!options.job.out.empty()) job.claim_output(options.job.out);
  Checkpoints checkpoints(job, "simulate", Checkpoints::folder_beside(options.job.out));
  std::vector<std::string> inputs = options.init;
  inputs.insert(inputs.end(), options.verify.begin(), options.verify.end());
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
  if (options.every && (options.dt || checkpoints.earlier()) &&
      std::abs(std::remainder(*options.every / timeline.dt(), 1)) > 1e-6) {
    job.reporter().note("``every`` is no multiple of ``dt``, so frames are written at the nearest steps");
  }
  const std::vector<size_t> outputs = choose_outputs(model.facts(), options.variables);
  if (RunIdentity* identity = checkpoints.identity()) identify_simulation(*identity, options, model, outputs);
  std::optional<FrameWriter> writer;
  if (!options.job.out.empty()) writer.emplace(job, model, outputs);

  SimulationRun run(job, options, experiment, timeline, writer ? &*writer : nullptr, checkpoints);
  try {
    if (std::optional<Estimate> estimate = job.run(run)) return *estimate;
  } catch (const BlewUp& failure) {
    if (!writer) throw;
    writer->files().publish(run.sound_frames());
    checkpoints.remove();  // It would lead to the same end.
    throw BlewUp(fmt::format("{}; {} keeps the {} frame{} from before", failure.message(), options.job.out,
                             run.sound_frames(), run.sound_frames() == 1 ? "" : "s"));
  }
  if (writer && job.leads()) writer->files().publish(run.sound_frames());
  checkpoints.tidy();
  return run.result();
}

}  // namespace

Outcome<SimulateResult> simulate(const SimulateOptions& options, Listener& listener, const StopFlag& stop) {
  return run_resumably(options.job, [&] { return run_simulation(options, listener, stop); });
}

}  // namespace spillway::jobs
