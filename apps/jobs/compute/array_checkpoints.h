#pragma once

#include "apps/jobs/common/checkpoint/checkpoints.h"
#include "apps/jobs/compute/result_journal.h"
#include "engine/grid/skew.h"
#include "engine/schedule/replay_queue.h"

namespace spillway::jobs {

/// With the expression and the kind of device, this decides the tasks of an array job.
struct ArrayCut {
  int64_t tile_elements = 0;
  size_t room_bytes = 0;
  int64_t shares = 1;
  grid::SkewRoom grid_room{};
};

/// The checkpoints of an array job, in which a step is a fixed number of tasks. Each holds the tiles that are in use at
/// that point, and vouches for the journal of what has been written so far.
class ArrayCheckpoints {
 public:
  /// What it needs of the job that is being submitted.
  struct Run {
    schedule::TaskQueue& engine;
    /// `engine`, or a queue that divides the tasks among the ranks.
    schedule::TaskQueue& tasks;
    schedule::Turnstile& writes;
    /// Lets the leader read a tile of `tasks` on `engine`.
    std::function<void(schedule::TileId)> bring;
    /// Is called on all ranks before a checkpoint, and may throw.
    std::function<void()> check;
  };

  /// `result` is the file or folder that is written. Throws `InputError` if a checkpoint is in the way, or damaged.
  ArrayCheckpoints(Job& job, const std::filesystem::path& result);
  ~ArrayCheckpoints();

  RunIdentity* identity() { return checkpoints_.identity(); }
  /// Of the run that it resumes.
  std::optional<ArrayCut> earlier_cut() const;

  /// Submits `program`, but for the tasks that an earlier run has done. It is first walked through to count them.
  void submit(const Run& run, const ArrayCut& cut, const std::function<void(schedule::ReplayQueue&)>& program);

  /// Whether the program is only being walked through, so that nothing is to be written.
  bool is_counting() const { return is_counting_; }
  /// On the leader.
  ResultJournal& journal() { return journal_; }

  void remove();

 private:
  void plan(schedule::TaskQueue& queue, const std::function<void(schedule::ReplayQueue&)>& program);
  Snapshot snapshot(const Run& run, const ArrayCut& cut, schedule::ReplayQueue& replay, CheckpointOrder& order,
                    int64_t step);

  Job& job_;
  std::filesystem::path folder_;
  Checkpoints checkpoints_;
  ResultJournal journal_;
  bool is_counting_ = false;
};

}  // namespace spillway::jobs
