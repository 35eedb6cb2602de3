#include "apps/weather/simulate.h"

#include <fmt/format.h>

#include <cmath>

namespace spillway {

SimulateResult simulate(const SimulateOptions& options, Console& console, const StopFlag& stop) {
  options.require_consistent();
  Job job(options.job, console, stop);
  std::vector<std::string> inputs = options.init;
  inputs.insert(inputs.end(), options.verify.begin(), options.verify.end());
  for (const std::string& path : {options.job.out, options.job.trace}) {
    if (!path.empty()) job.require_free(path, inputs);
  }

  Experiment experiment = set_up_experiment(options, job);
  const Model& model = *experiment.model;
  std::vector<double> leads;
  for (const Verification& verification : experiment.verifications) leads.push_back(verification.lead_seconds());
  const Timeline timeline(options, model.facts(), options.steps ? std::vector<double>() : leads);
  if (options.dt && options.every && std::abs(std::remainder(*options.every / *options.dt, 1)) > 1e-6) {
    console.note("--every is no multiple of --dt, so frames are written at the nearest steps");
  }
  const std::vector<size_t> outputs = choose_outputs(model.facts(), options.variables);
  std::optional<FrameWriter> writer;
  if (!options.job.out.empty()) writer.emplace(options.job.out, model, outputs, job.host().traffic);

  SimulationRun run(job, options, experiment, timeline, writer ? &*writer : nullptr);
  try {
    job.run(run);
  } catch (const BlewUp& failure) {
    if (!writer) throw;
    writer->commit(run.sound_frames());
    throw BlewUp(fmt::format("{}; {} keeps the {} frame{} from before", failure.what(), options.job.out,
                             run.sound_frames(), run.sound_frames() == 1 ? "" : "s"));
  }
  if (writer) writer->commit(run.sound_frames());
  return run.result();
}

}  // namespace spillway
