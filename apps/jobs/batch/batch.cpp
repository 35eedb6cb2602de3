#include "apps/jobs/batch/batch.h"

#include <cmath>
#include <random>
#include <thread>

#include "apps/jobs/batch/child.h"
#include "apps/jobs/batch/gathering.h"
#include "apps/jobs/batch/record.h"
#include "apps/jobs/batch/trial_inputs.h"
#include "apps/jobs/common/exit_status.h"
#include "apps/jobs/simulate/frame_files.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

bool keeps_checkpoints(const Trial& trial) { return trial.job->command == "train" || trial.job->command == "simulate"; }

bool can_resume(const Trial& trial) { return keeps_checkpoints(trial) && !trial.output().empty(); }

fs::path checkpoint_of(const Trial& trial, const fs::path& folder) {
  const fs::path output = folder / trial.output();
  // An ensemble's tasks are those of an array job.
  return (trial.job->command == "train" ? output : Checkpoints::folder_beside(output)) /
         (keeps_checkpoints(trial) && !trial.settings.contains("members") ? kCheckpointFile : kArrayCheckpointFile);
}

/// An array job pays for its checkpoints with a second copy of its result, so it is not asked for them.
bool resumes(const Trial& trial, const fs::path& folder) {
  return can_resume(trial) || (!trial.output().empty() && sys::is_there(checkpoint_of(trial, folder)));
}

class BatchRun {
 public:
  BatchRun(const BatchOptions& options, const JobFile& file, Listener& listener, const StopFlag& stop)
      : options_(options),
        reporter_(listener, options.job.quiet),
        stop_(stop),
        folder_(fs::absolute(file.path).parent_path()),
        records_(fs::absolute(file.path).replace_extension(".runs")),
        trials_(list_trials(file)) {
    if (options.index >= std::ssize(trials_)) {
      refuse("``index={}`` is past the end of {}, whose jobs are numbered from 0 to {}; see ``list=true``",
             *options.index, options.file, trials_.size() - 1);
    }
    const std::vector<std::string> names = file.names();
    for (const std::string& name : options.only) {
      if (!file.find(name))
        refuse("``only``: there is no job '{}'; {}the jobs are {}", name, suggest(name, names), list_names(names));
    }
  }

  std::vector<JobOutcome> run() {
    for (int64_t index = 0; index < std::ssize(trials_); ++index) picked_ += is_picked(index) ? 1 : 0;
    for (int64_t index = 0; index < std::ssize(trials_); ++index) {
      if (is_picked(index)) settle(trials_[index].job->name, !options_.index);
    }
    return collect(order_, [&](const std::string& name) { return std::move(settled_.at(name)); });
  }

  bool has_stopped() const { return has_stopped_; }

 private:
  bool is_picked(int64_t index) const {
    const std::vector<std::string>& only = options_.only;
    return options_.index.value_or(index) == index && (only.empty() || contains(only, trials_[index].job->name));
  }

  /// Runs a job after all that it needs.
  const JobOutcome& settle(const std::string& name, bool whole) {
    if (settled_.contains(name)) return settled_.at(name);
    JobOutcome job;
    for (int64_t index = 0; index < std::ssize(trials_); ++index) {
      if (trials_[index].job->name != name || !(whole || is_picked(index))) continue;
      settle_trial(job.trials.emplace_back(TrialOutcome{index, trials_[index]}));
      if (is_picked(index)) ++picked_settled_;
    }
    job.rank();
    order_.push_back(name);
    return settled_[name] = std::move(job);
  }

  void settle_trial(TrialOutcome& outcome) {
    io::Json marks = io::Json::object();
    for (const std::string& need : outcome.trial.needs) {
      const JobOutcome& needed = settle(need, true);
      const auto is_open = [](const TrialOutcome& trial) {
        return !trial.is_done() && trial.state != TrialState::failed;
      };
      // A sweep serves if some of it has worked, since trying what fails is part of its purpose.
      // What is gathered must be complete, or a mean over the years would quietly lack one.
      const bool lacks_some =
          contains(outcome.trial.gathers, need) && !std::ranges::all_of(needed.trials, &TrialOutcome::is_done);
      if (!needed.trials[0].is_done() || !needed.problem.empty() || std::ranges::any_of(needed.trials, is_open) ||
          lacks_some) {
        outcome.state = has_stopped_ || options_.list ? TrialState::waiting : TrialState::blocked;
        outcome.detail = (lacks_some ? "needs all of " : "needs ") + need;
        return;
      }
      for (const TrialOutcome& trial : needed.trials) marks[trial.trial.name()] = trial.mark;
    }
    outcome.trial = with_references_resolved(outcome.trial, [&](const std::string& job, const std::string& key) {
      return key == kAllOutputs ? gather_outputs(settled_.at(job), records_)
                                : settled_.at(job).trials[0].trial.value_of(key);
    });
    const io::Json recipe =
        io::Json::parse(io::json_text({{"arguments", command_line(outcome.trial, true)}, {"needs", marks}}));
    const io::Json inputs = inputs_.describe(outcome.trial);
    if (find_finished(outcome, recipe, inputs) || options_.list) return;
    if (options_.job.is_dry()) return static_cast<void>(start(outcome, {{"dry-run", {{"true"}}}}));
    const std::unique_ptr<sys::OutputLock> lock = wait_for_turn(outcome.trial);
    if (lock && !find_finished(outcome, recipe, inputs)) run_and_record(outcome, recipe, inputs);
  }

  fs::path record_path(const Trial& trial) const { return records_ / (trial.name() + ".json"); }
  bool is_forced(const TrialOutcome& outcome) const { return options_.job.force && is_picked(outcome.index); }

  bool has_output(const Trial& trial) const {
    return !trial.output().empty() && sys::is_there(folder_ / trial.output());
  }

  bool find_finished(TrialOutcome& outcome, const io::Json& recipe, const io::Json& inputs) {
    const std::optional<Record> record = Record::load(record_path(outcome.trial));
    // As plain JSON, since the order of keys is not part of a recipe.
    if (!record || record->summary.is_null() || nlohmann::json(record->recipe) != nlohmann::json(recipe) ||
        !record->has_read(inputs) || is_forced(outcome))
      return false;
    if (!outcome.trial.output().empty() && (!has_output(outcome.trial) || inputs_.lacks_own_array(outcome.trial)))
      return false;
    outcome.state = TrialState::done_before;
    outcome.summary = record->summary;
    outcome.mark = record->mark;
    return true;
  }

  /// Another process, such as a task of the same Slurm array, may be at work on it. Null once it is time to stop.
  std::unique_ptr<sys::OutputLock> wait_for_turn(const Trial& trial) {
    for (bool has_waited = false;; has_waited = true) {
      has_stopped_ = has_stopped_ || stop_.requested() || (has_started_ && seconds_left() <= 0);
      if (has_stopped_) return nullptr;
      if (std::unique_ptr<sys::OutputLock> lock = sys::OutputLock::try_take(record_path(trial))) return lock;
      if (!has_waited) reporter_.note(fmt::format("== {}: waiting for the process that is running it", trial.name()));
      has_started_ = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }

  double seconds_left() const { return options_.job.max_time.value_or(INFINITY) - seconds_since(began_); }

  void run_and_record(TrialOutcome& outcome, const io::Json& recipe, const io::Json& inputs) {
    const Trial& trial = outcome.trial;
    const std::optional<Record> earlier = Record::load(record_path(trial));
    const bool may_replace = is_forced(outcome) || (earlier && earlier->output == trial.output());
    // At once, so that a kill cannot make the next run resume what this one gave up.
    const bool has_lost_output = earlier && !earlier->summary.is_null() && !has_output(trial);
    if (std::error_code ignored; resumes(trial, folder_) && (is_forced(outcome) || has_lost_output))
      fs::remove(checkpoint_of(trial, folder_), ignored);
    Record record{recipe, may_replace || !has_output(trial) ? trial.output() : "",
                  fmt::format("{:08x}", std::random_device()()), nullptr, inputs};
    record.store(record_path(trial));

    Settings more;
    if (may_replace) more["force"] = {{"true"}};
    // One that cannot resume has no limit if it comes first, or it might never be done.
    if (options_.job.max_time && !trial.settings.contains("max-time") &&
        (can_resume(trial) || (has_started_ && !keeps_checkpoints(trial))))
      more["max-time"] = {{fmt::format("{:.3f}", std::max(0.0, seconds_left() + 1e-3))}};
    // A job that was refused has written nothing, so what is there now is another's.
    const bool was_refused = start(outcome, more) == kBadInput;
    if (!has_output(trial) || (was_refused && !may_replace)) record.output.clear();
    if (outcome.is_done()) {
      outcome.mark = record.mark;
      record.summary = outcome.summary;
    }
    record.store(record_path(trial));
  }

  /// It goes into a trial's heading, since the trial draws its own bar below. The time left assumes that the other
  /// trials take as long as those so far.
  std::string overall_bar() const {
    if (trials_started_ == 0 || picked_ < 2) return "";
    const double rate = static_cast<double>(trials_started_) / seconds_since(began_);
    return "  " + Progress{picked_settled_, picked_, "trials", rate, "in the whole file"}.draw();
  }

  /// Adds those of `more` that the trial's command has. Returns the exit status.
  int start(TrialOutcome& outcome, Settings more) {
    if (options_.job.is_dry() && !job_kind(outcome.trial.job->command).make_request()->table.find("dry-run")) return 0;
    more["json"] = {{"true"}};
    if (resumes(outcome.trial, folder_) && !is_forced(outcome)) more["resume"] = {{"true"}};
    if (options_.job.quiet) more["quiet"] = {{"true"}};
    Trial trial = outcome.trial;
    for (const auto& [key, setting] : more) trial.settings[key] = setting;
    reporter_.note(
        fmt::format("== {} ({} of {}){}", outcome.trial.name(), outcome.index + 1, trials_.size(), overall_bar()));
    ++trials_started_;
    has_started_ = true;
    const ChildOutcome child = run_child(command_line(trial), folder_, stop_);
    if (child.status == 0) outcome.summary = io::Json::parse(child.output, nullptr, false);
    if (outcome.summary.is_object()) {
      outcome.state = options_.job.is_dry() ? TrialState::forecast : TrialState::done;
    } else if (child.status == kSuspended || stop_.requested() || (child.status == kFailed && seconds_left() <= 0)) {
      outcome.state = TrialState::stopped;
      has_stopped_ = true;
    } else {
      outcome.state = TrialState::failed;
      outcome.detail = fmt::format("status {}", child.status);
    }
    return child.status;
  }

  const BatchOptions& options_;
  Reporter reporter_;
  const StopFlag& stop_;
  Clock::time_point began_ = Clock::now();
  fs::path folder_;
  fs::path records_;
  std::vector<Trial> trials_;
  TrialInputs inputs_{folder_};
  std::map<std::string, JobOutcome> settled_;
  std::vector<std::string> order_;
  int64_t picked_ = 0;
  int64_t picked_settled_ = 0;
  int64_t trials_started_ = 0;
  bool has_started_ = false;  // Until then no time limit applies, so that every run gets somewhere.
  bool has_stopped_ = false;
};

}  // namespace

void BatchOptions::declare(OptionTable& table) {
  table.text("JOBS", "FILE", file, "A TOML file of jobs; paths in it are relative to it").required = true;
  table.whole("index", index, kNotNegative,
              "Run only the job with this number, and what it needs, as for a Slurm array");
  table.add("only", "NAME,...", "Run only these jobs, and what they need",
            [this](const std::string& text) { only = split_list(text); });
  table.flag("list", list, "Show each job's number and state, and run nothing");
  table.add("dry-run", "", "Forecast the jobs that could start now",
            [this](const std::string&) { job.mode = RunMode::estimate; });
  table.duration("max-time", job.max_time,
                 "Stop within this time; the same command goes on (default: what Slurm allows)");
  table.flag("force", job.force, "Start the chosen jobs afresh, finished or not, and replace their results");
  table.flag("resume", job.resume, "Accepted as in every job; run always goes on from where it was");
  table.flag("json", job.json, "Print the summary as JSON");
  table.flag("quiet,q", job.quiet, "Show no progress");
}

void BatchResult::require_success() const {
  if (has_stopped) throw Suspended("stopped before all jobs were done; the same command goes on from here");
  std::vector<std::string> failed;
  for (const JobOutcome& one : jobs) {
    if (!one.problem.empty()) file->refuse_line(one.trials[0].trial.job->line, one.problem);
    for (const TrialOutcome& outcome : one.trials) {
      if (outcome.state == TrialState::failed) failed.push_back(outcome.trial.name());
    }
  }
  if (!failed.empty())
    throw Error(fmt::format(
        "{} failed, as said above; run the file again once that is mended, or with ``force=true`` ``only=JOB`` to "
        "start a job afresh",
        list_names(failed)));
}

BatchResult run_batch(const BatchOptions& options, Listener& listener, const StopFlag& stop) {
  const Clock::time_point began = Clock::now();
  BatchResult result{.file = std::make_shared<JobFile>(options.file)};
  BatchRun run(options, *result.file, listener, stop);
  result.jobs = run.run();
  result.has_stopped = run.has_stopped();
  result.job = {.device = "cpu", .seconds = seconds_since(began)};
  return result;
}

}  // namespace spillway::jobs
