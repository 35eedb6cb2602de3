#include "apps/jobs/common/checkpoint/checkpoints.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cmath>
#include <ctime>

#include "engine/core/refusal.h"
#include "engine/system/system_files.h"

namespace spillway::jobs {
namespace {

constexpr CheckpointInterval kUsualInterval{.seconds = 1800};

std::optional<Clock::time_point> find_deadline(const Job& job) {
  constexpr double kSlurmMargin = 30;  // For the process to end, and the script to requeue it.
  if (job.options().max_time) return seconds_after(job.began(), *job.options().max_time);
  const size_t end = sys::leading_number(sys::environment_variable("SLURM_JOB_END_TIME")).value_or(0);
  const double left = static_cast<double>(end) - static_cast<double>(std::time(nullptr));
  // An end that has passed is out of date: the limit was raised, or the shell has outlived its job.
  if (left <= 0) return std::nullopt;
  return seconds_after(Clock::now(), left - std::min(kSlurmMargin, left / 10));
}

struct Verdict {
  bool is_late;
  bool is_asked_to_stop;
  bool is_due;
};

/// What holds for any rank holds for all.
Verdict agree(ranks::Team& team, schedule::TaskQueue& queue, Verdict own) {
  if (team.rank().is_alone()) return own;
  for (const Verdict& other : team.gather(own, std::bind_front(&schedule::TaskQueue::work_until, &queue)))
    own = {own.is_late || other.is_late, own.is_asked_to_stop || other.is_asked_to_stop, own.is_due || other.is_due};
  return own;
}

}  // namespace

bool Checkpoints::are_kept(const JobOptions& options) {
  const bool never = options.checkpoint_every.value_or(kUsualInterval).is_never();
  if (options.out.empty() && (options.resume || options.max_time || (options.checkpoint_every && !never)))
    refuse(
        "``resume=true``, ``max-time`` and ``checkpoint-every`` need ``out``, which is where the checkpoint is kept");
  return !options.out.empty() && !never;
}

std::filesystem::path Checkpoints::folder_beside(const std::string& result) {
  if (result.empty()) return result;
  // Parts are renamed to make the result, so they lie where a link leads, unless the run has begun beside the link.
  const std::filesystem::path beside = result + ".checkpoint";
  return sys::is_there(beside) ? beside : sys::follow_links(result).concat(".checkpoint");
}

Checkpoints::Checkpoints(Job& job, std::string command, const std::filesystem::path& folder, const char* file)
    : job_(job),
      command_(std::move(command)),
      path_(folder.empty() ? folder : folder / file),
      are_kept_(are_kept(job.options())),
      interval_(job.options().checkpoint_every.value_or(kUsualInterval)),
      deadline_(find_deadline(job)),
      identity_(job.host()) {
  const JobOptions& options = job.options();
  for (const auto& [name, text] : options.course) identity_.add_given(mention(name), text);
  if (!sys::is_there(path_)) return;
  if (!options.resume) {
    if (options.force || options.is_dry()) return;
    refuse("{} exists from an earlier run; add ``resume=true`` to go on from it, or ``force=true`` to start again",
           path_.string());
  }
  const io::Json& description = earlier_.emplace(path_, job.host(), job.leads()).description();
  if (description.value("command", "") != command_) earlier_->refuse_damaged("it is not from " + command_);
  saved_step_ = first_step_ = earlier_->whole(description.at("step"), 1, INT64_MAX);
}

void Checkpoints::require_same_run() const {
  if (!earlier_ || !job_.leads()) return;
  const std::vector<std::string> differences = identity_.differences(earlier_->description().at("identity"));
  if (differences.empty()) return;
  refuse(
      "cannot resume from {}: {}; give the same as before, or start again with ``force=true`` in place of "
      "``resume=true``",
      path_.string(), fmt::join(differences, ", and "));
}

void Checkpoints::forget_earlier() {
  earlier_.reset();
  saved_step_ = first_step_ = 0;
}

void Checkpoints::plan(int64_t steps, size_t bytes) {
  constexpr double kSlowDiskRate = 100e6;  // Until a checkpoint has been timed.
  require_same_run();
  job_.team().require_alike(fmt::format("{} bytes of state for steps {} to {}", bytes, first_step_, steps));
  if (steps < first_step_) {
    refuse(
        "{} is at step {}, and this run ends at step {}; ask for a longer one, or start again with ``force=true`` "
        "in place of ``resume=true``",
        path_.string(), first_step_, steps);
  }
  last_step_ = steps;
  bytes_ = bytes;
  if (job_.leads()) seconds_to_save_ = static_cast<double>(bytes) / kSlowDiskRate;
  if (earlier_) job_.reporter().note(fmt::format("resuming after step {} of {}", first_step_, steps));
}

int64_t Checkpoints::count_on_the_way(double seconds) const {
  if (!are_kept_ || first_step_ == last_step_) return 0;
  if (interval_.steps > 0) return (last_step_ - 1) / interval_.steps - first_step_ / interval_.steps;
  return std::min(static_cast<int64_t>(seconds / interval_.seconds), last_step_ - first_step_ - 1);
}

size_t Checkpoints::bytes_needed() const {
  if (!are_kept_ || first_step_ == last_step_) return 0;
  return count_on_the_way(0) > 0 ? 2 * bytes_ : bytes_;
}

bool Checkpoints::are_frequent() const {
  return are_kept_ && job_.options().checkpoint_every && (interval_.steps == 0 || count_on_the_way(0) > 0);
}

bool Checkpoints::is_out_of_time(double queued_seconds) {
  constexpr double kFading = 0.9;  // Periods come in bursts, so the longest of late is what to expect.
  const Clock::time_point now = Clock::now();
  period_seconds_ = std::max(kFading * period_seconds_, seconds_between(last_boundary_.value_or(now), now));
  last_boundary_ = now;
  const double saving_seconds = (is_under_way() ? 2.5 : 1.5) * seconds_to_save_;
  return deadline_ && seconds_after(now, queued_seconds + period_seconds_ + saving_seconds) >= *deadline_;
}

bool Checkpoints::is_due(int64_t step) const {
  if (interval_.steps > 0) return step / interval_.steps > saved_step_ / interval_.steps;
  return job_.leads() && !is_under_way() && seconds_since(committed_at_) >= interval_.seconds;
}

void Checkpoints::pass_boundary(schedule::TaskQueue& queue, const Snapshot& snapshot) {
  if (!are_kept_ || job_.options().is_dry()) return;
  const double lead_seconds = std::min(1.0, job_.options().max_time.value_or(INFINITY) / 10);
  const bool would_be_late = is_out_of_time(queue.keep_pace(lead_seconds));
  const Verdict verdict =
      agree(job_.team(), queue,
            {.is_late = would_be_late && snapshot.step > first_step_,  // A run always gets further than the last.
             .is_asked_to_stop = job_.host().stop.requested(),
             .is_due = is_due(snapshot.step)});
  const bool stops = verdict.is_late || verdict.is_asked_to_stop;
  if ((stops || verdict.is_due) && snapshot.step > saved_step_) submit(queue, snapshot, stops);
  if (!stops) return;
  if (submitted_ > 0) wait_until_durable(queue);
  throw Suspended(fmt::format("stopped {} after step {} of {}, which {} holds; add ``resume=true`` to go on",
                              verdict.is_late ? "at the time limit" : "on request", snapshot.step, last_step_,
                              path_.string()));
}

void Checkpoints::submit(schedule::TaskQueue& queue, const Snapshot& snapshot, bool is_awaited) {
  const auto on_commit = [this](double seconds) {
    seconds_to_save_ = seconds;
    committed_at_ = Clock::now();
    ++committed_;
  };
  io::Json heading{{"command", command_}, {"step", snapshot.step}, {"identity", identity_.entries()}};
  const auto meter = is_awaited ? std::make_shared<memory::ProgressMeter>(job_.host(), "writing the checkpoint",
                                                                          static_cast<int64_t>(bytes_), "bytes")
                                : nullptr;
  submit_snapshot(queue, snapshot, {path_, job_.host().traffic, std::move(heading), on_commit, meter});
  saved_step_ = snapshot.step;
  ++submitted_;
}

void Checkpoints::wait_until_durable(schedule::TaskQueue& queue) const {
  queue.finish();
  job_.team().gather(saved_step_);  // No rank may stop the others before the leader has come this far.
}

void Checkpoints::save_last(schedule::TaskQueue& queue, const Snapshot& snapshot) {
  if (!are_kept_) return;
  queue.finish();  // No step follows that it could be written beside.
  if (!job_.options().is_dry()) {
    submit(queue, snapshot, true);
    return wait_until_durable(queue);
  }
  const SnapshotTarget target{job_.place_to_write(path_), job_.host().traffic};
  queue.repeat(count_on_the_way(job_.seconds_estimated()) + 1, [&](int64_t /*turn*/) {
    submit_snapshot(queue, snapshot, target);
    queue.finish();
  });
}

void Checkpoints::rehearse(schedule::TaskQueue& queue, const Snapshot& snapshot) const {
  if (are_kept_) submit_snapshot(queue, snapshot, {path_, job_.host().traffic});
}

void Checkpoints::tidy() const {
  if (!are_kept_ || saved_step_ == 0) remove();
}

void Checkpoints::remove() const {
  if (path_.empty() || !job_.leads()) return;
  unlink(path_.c_str());
  sys::remove_abandoned(path_);
  rmdir(path_.parent_path().c_str());  // Unless there is more in it.
}

}  // namespace spillway::jobs
