#pragma once

#include <filesystem>

#include "datasets/io/json.h"
#include "engine/memory/progress_meter.h"
#include "engine/schedule/task_queue.h"
#include "engine/system/file.h"

namespace spillway::jobs {

/// Puts the tasks of all checkpoints on one queue in sequence.
struct CheckpointOrder {
  explicit CheckpointOrder(schedule::TaskQueue& queue) : numbers(queue), description(queue) {}

  schedule::Turnstile numbers;
  schedule::Turnstile description;
};

/// How a workload saves all that decides its future, as it stands at one place in the stream of tasks. Later steps
/// run while it is being written. Its functions are called there and then, on every rank.
struct Snapshot {
  using Sink = std::function<void(ConstBytes)>;

  /// All but the tiles. Only the leader's is used. Its functions run as tasks, and so may outlive the caller's state.
  struct Description {
    /// One of each turnstile whose tasks check the state, or change what `give` reads. It thus sees the work of all
    /// earlier ones and of no later one, and a failed check keeps the checkpoint from being committed.
    std::vector<schedule::Access> turns;
    std::function<io::Json()> give;
    /// A notice that runs before `give`, for whatever notices change.
    std::function<void()> note = [] {};
    /// They follow the other numbers, and must not change once `give` has run.
    ConstBytes last_numbers{};
  };

  int64_t step;
  CheckpointOrder& order;
  /// May submit checks. It is called first.
  std::function<Description()> describe;
  /// Submits host tasks that take turns, and hand the numbers to the leader's sink.
  std::function<void(schedule::Turnstile&, const Sink&)> submit_numbers;
};

/// Where a snapshot goes.
struct SnapshotTarget {
  std::filesystem::path path;
  sys::Traffic& traffic;
  /// The description, which gains the workload's as "state". With none, as in a dry run, no file is ever committed.
  std::optional<io::Json> heading{};
  /// The leader's last task tells it how long the file took to become durable.
  std::function<void(double seconds)> on_commit{};
  std::shared_ptr<memory::ProgressMeter> meter{};  ///< Of bytes, where the job waits for them.
};

/// Submits the tasks that write a checkpoint, and waits for none. Kernels that are submitted afterwards do wait until
/// the checkpoint before this one is durable, so a slow disk is never more than one behind.
void submit_snapshot(schedule::TaskQueue& queue, const Snapshot& snapshot, SnapshotTarget target);

}  // namespace spillway::jobs
