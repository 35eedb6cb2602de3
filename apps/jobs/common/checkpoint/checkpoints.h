#pragma once

#include <atomic>

#include "apps/jobs/common/checkpoint/checkpoint_file.h"
#include "apps/jobs/common/checkpoint/run_identity.h"
#include "apps/jobs/common/checkpoint/snapshot.h"
#include "apps/jobs/common/job.h"

namespace spillway::jobs {

inline constexpr const char* kCheckpointFile = "checkpoint.spillway";
/// An array may be added to a simulation's file, whose checkpoint is in the same folder.
inline constexpr const char* kArrayCheckpointFile = "arrays.spillway";

/// Decides when a job saves itself and when it stops, and finds what it resumes from. All ranks make the same
/// calls and read the one file, which the leader writes.
class Checkpoints {
 public:
  /// Whether a job with these options saves any. Throws `InputError` for options that need an `out` it lacks.
  static bool are_kept(const JobOptions& options);

  /// Where a job keeps them whose result is one file. Empty if that is.
  static std::filesystem::path folder_beside(const std::string& result);

  /// `folder` holds the checkpoint, and is empty without `out`. The job has claimed that.
  Checkpoints(Job& job, std::string command, const std::filesystem::path& folder, const char* file = kCheckpointFile);

  /// Null unless the job resumes.
  const CheckpointReader* earlier() const { return earlier_ ? &*earlier_ : nullptr; }
  int64_t first_step() const { return first_step_; }
  /// What `Snapshot::describe` gave.
  const io::Json& earlier_state() const { return earlier_.value().description().at("state"); }

  /// For the job to fill in before `plan`. Null if there is no use for it.
  RunIdentity* identity() { return (are_kept_ || earlier_) && job_.leads() ? &identity_ : nullptr; }
  /// Throws `InputError` if the earlier run was another. `plan` does so too.
  void require_same_run() const;
  /// The job then starts from its beginning.
  void forget_earlier();
  /// Tells the job's length and the size of its state. Throws `InputError` if the earlier run was another, or is
  /// past that end.
  void plan(int64_t steps, size_t bytes);

  /// Zero unless they are saved by the count of steps.
  int64_t steps_between() const { return interval_.steps; }
  /// How many are saved before the last, in a run that takes so long.
  int64_t count_on_the_way(double seconds) const;
  /// What those write that are saved by the count of steps.
  double bytes_on_the_way() const { return static_cast<double>(bytes_) * static_cast<double>(count_on_the_way(0)); }
  /// The least room that they take on the disk.
  size_t bytes_needed() const;

  /// Whether the user has asked for some on the way, so that memory is well spent on keeping the steps from waiting.
  bool are_frequent() const;

  /// Call it between steps. If a checkpoint is due it submits one, which is written beside the steps that follow. If it
  /// is time to stop, it throws `Suspended` once this step's is durable.
  void pass_boundary(schedule::TaskQueue& queue, const Snapshot& snapshot);
  /// Saves the end of the run, from which it can be extended, and waits until that is durable.
  void save_last(schedule::TaskQueue& queue, const Snapshot& snapshot);
  void rehearse(schedule::TaskQueue& queue, const Snapshot& snapshot) const;

  /// Call it once the results are out. A job that keeps none removes what an earlier one left.
  void tidy() const;
  void remove() const;

 private:
  void submit(schedule::TaskQueue& queue, const Snapshot& snapshot, bool is_awaited);
  void wait_until_durable(schedule::TaskQueue& queue) const;
  bool is_under_way() const { return job_.leads() && committed_ < submitted_; }
  bool is_due(int64_t step) const;
  bool is_out_of_time(double queued_seconds);

  Job& job_;
  std::string command_;
  std::filesystem::path path_;
  bool are_kept_;
  CheckpointInterval interval_;
  std::optional<Clock::time_point> deadline_;
  std::optional<CheckpointReader> earlier_;
  RunIdentity identity_;
  int64_t first_step_ = 0;
  int64_t last_step_ = 0;
  size_t bytes_ = 0;

  int64_t saved_step_ = 0;  // Of the latest, which may still be under way.
  int64_t submitted_ = 0;
  // The leader's tasks set these three, and the other ranks leave such matters to its verdict.
  std::atomic<int64_t> committed_ = 0;
  std::atomic<Clock::time_point> committed_at_ = Clock::now();
  std::atomic<double> seconds_to_save_ = 0;
  std::optional<Clock::time_point> last_boundary_;
  double period_seconds_ = 0;
};

/// Runs a command that keeps checkpoints. A stop outside its steps loses none of them, and so is a suspension too.
template <class Command>
auto run_resumably(const JobOptions& options, Command command) {
  try {
    return command();
  } catch (const io::Json::exception& error) {
    if (!options.resume) throw;
    refuse_checkpoint("in " + options.out, fmt::format("its description is not what it should be ({})", error.what()));
  } catch (const Stopped&) {
    if (options.is_dry() || !Checkpoints::are_kept(options)) throw;
    throw Suspended("stopped on request, with nothing new to save; add ``resume=true`` to go on");
  }
}

}  // namespace spillway::jobs
