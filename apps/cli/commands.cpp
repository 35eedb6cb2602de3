#include "apps/cli/commands.h"

#include "apps/cli/summaries.h"
#include "engine/core/refusal.h"
#include "engine/ranks/launcher.h"

namespace spillway::cli {
namespace {

void require_one_process(const std::string& name, const ranks::Team& team) {
  if (team.rank().is_alone()) return;
  refuse(
      "{} runs in one process, and only train, simulate, assimilate, compute and convert are distributed; start it "
      "without mpirun "
      "or srun, or {}",
      name, ranks::kAdviceToRunApart);
}

/// Answers go to standard output if nothing else is asked for. They are then the only result, so the job ends once they
/// cannot be written.
bool print_answers(jobs::Request& request, std::ostream& out) {
  auto* const prediction = dynamic_cast<jobs::RequestFor<jobs::PredictOptions>*>(&request);
  if (!prediction) return false;
  jobs::PredictOptions& options = prediction->options;
  if (!options.job.out.empty() || !options.data.y.empty() || !options.data.tokens.empty() || options.job.json ||
      options.job.is_dry())
    return false;
  options.take_answers = [&out](std::string_view text) {
    if (!(out << text)) throw std::ios::failure("nobody reads the answers");
  };
  return true;
}

void run_job(const std::string& name, jobs::Request& request, const Terminal& terminal, const StopFlag& stop) {
  const jobs::JobOptions& options = request.common();
  const bool prints_answers = print_answers(request, terminal.out);
  TerminalListener listener(terminal);
  try {
    const jobs::JobResult result = request.run(listener, stop);
    const std::string summary = options.json
                                    ? io::json_text(jobs::summary_json(name, result, options)) + "\n"
                                    : std::visit([&](const auto& held) { return summarize(held, options); }, result);
    if (!prints_answers || !options.quiet) (prints_answers ? terminal.err : terminal.out) << spell_for_command(summary);
  } catch (const std::ios::failure&) {
    if (terminal.out) throw;
  }
}

Command job_command(const char* name, const char* purpose, const char* example) {
  const std::shared_ptr<jobs::Request> request = jobs::job_kind(name).make_request();
  const auto run = [name, request](const Terminal& terminal, const StopFlag& stop,
                                   const std::shared_ptr<ranks::Team>& team) {
    if (!jobs::job_kind(name).is_distributed) require_one_process(name, *team);
    request->common().team = team;
    if (!request->common().is_dry() || team->rank().leads()) run_job(name, *request, terminal, stop);
  };
  return {name, purpose, example, {request, &request->table}, run};
}

Command job_file_command() {
  const auto options = std::make_shared<jobs::BatchOptions>();
  const auto table = std::make_shared<jobs::OptionTable>();
  options->declare(*table);
  const auto run = [options](const Terminal& terminal, const StopFlag& stop, const std::shared_ptr<ranks::Team>& team) {
    require_one_process("run", *team);
    TerminalListener listener(terminal);
    const jobs::BatchResult result = jobs::run_batch(*options, listener, stop);
    terminal.out << spell_for_command(summarize(result, options->job)) << std::flush;
    result.require_success();
  };
  return {"run", "Run the jobs and sweeps of a file, skipping those that are done", "jobs.toml", table, run};
}

}  // namespace

std::vector<Command> make_commands() {
  return {
      job_command("train", "Train a model on data of any size",
                  "--x mnist.npz:x_train --y mnist.npz:y_train --model mlp:128,64 --ram 64M --out run"),
      job_command("predict", "Apply a trained model", "run --x new.h5:images --out labels.csv"),
      job_command("export", "Merge an adapter into its base, or write a run's model in bf16", "tuned --out merged"),
      job_command("simulate", "Run a weather model on a grid of any size",
                  "density-current --grid 512x64 --until 900 --every 60 --out current.nc"),
      job_command("assimilate", "Correct an ensemble with observations",
                  "--ensemble 'members/*.nc:z' --obs stations.csv --radius 900km --inflation 1.05 --out analysis.nc"),
      job_command("render", "Draw a map, a section or a time series",
                  "era5.nc:z --sel level=500,lat=30:70 --out map.png"),
      job_command("info", "List the arrays of a file", "data.h5"),
      job_command("stats", "Count, range, mean and spread of an array", "data.h5:t2m"),
      job_command("convert", "Write an array in another format", "table.csv:price out.npy"),
      job_command("compute", "Evaluate a NumPy expression over arrays of any size",
                  "'mean(z, time)' z='era5/*.nc:z' --sel level=500 --out mean.nc:z"),
      job_file_command(),
      job_command("doctor", "Show the devices and limits that jobs will have", "--bench"),
  };
}

}  // namespace spillway::cli
