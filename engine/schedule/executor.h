#pragma once

#include <deque>

#include "engine/schedule/disk_lane.h"
#include "engine/schedule/gpu_lanes.h"
#include "engine/schedule/stores.h"

namespace spillway::ranks {
class Messenger;
struct Envelope;
}  // namespace spillway::ranks

namespace spillway::schedule {

/// Where messages go, and where their bytes are counted.
struct Post {
  ranks::Messenger* messenger = nullptr;
  sys::Traffic* traffic = nullptr;
};

/// Runs steps as early as their waits allow. Transfers and host tasks have threads of their own. Compute steps
/// run on the caller's thread, so that OpenMP's threads are the only busy ones. On a GPU, kernels and the transfers
/// to and from it are only queued here, and `GpuLanes` orders them on the card.
class Executor {
 public:
  Executor(device::Device& device, Stores& stores, const StopFlag& stop, Trace* trace, Post post = {});
  ~Executor();

  void add(Step step, TileSource source);

  /// Compute steps that have not been launched, and others that have not been seen to finish or to be queued.
  size_t backlog() const { return kernels_.size() + background_.size(); }

  /// Launches compute steps, and waits for others, until the backlog is no more than `steps`.
  void work_down_to(size_t steps);

  /// Launches compute steps until no more than `kernels` are left, and no more than that many are under way.
  void launch_down_to(size_t kernels);
  /// Those that a GPU has been given, and has not been seen to finish.
  size_t kernels_under_way() const { return launched_ - kernels_finished(); }
  /// With the waits between them. Zero until some have run.
  double kernels_per_second() const;

  void wait_for(const Waits& waits);

  /// Cancels what has not started, and returns once nothing runs any more.
  void cancel(const std::exception_ptr& reason) noexcept;
  void throw_if_failed();

  /// For how long the device had nothing to do while compute steps waited for data.
  double stall_seconds() const { return gpu_ ? gpu_->stall_seconds() : stall_seconds_; }

 private:
  struct Kernel {
    Waits waits;
    std::unique_ptr<Task> task;
    bool awaited = false;  // Another lane waits for it, so on a GPU it needs a mark.
  };

  Workers& workers_of(Lane lane) { return lane == Lane::host ? host_task_workers_ : lane_workers_[index_of(lane)]; }
  void add_background(Step step, TileSource source);
  DiskLane& disk_lane(Lane lane) { return lane == Lane::disk_read ? disk_reads_ : disk_writes_; }
  void serve_disk(Lane lane);
  void run_on_disk(const DiskLane::Batch& batch);
  void run_host_task(const Step& step);
  void queue_transfer(const Step& step);
  void post_message(const ranks::Envelope& envelope, const Step& step);
  Scoreboard& board_that_retires(Ticket ticket);
  void retire_background();
  void launch_next();
  void launch_on_gpu(Kernel& kernel);
  void mark_kernels();
  uint64_t kernels_finished() const { return board_.finished_through(Lane::compute); }
  void wait_on(Scoreboard& board, const Waits& waits);
  void run_body(const Task& task, std::byte* pool);
  void fail(const std::exception_ptr& reason) noexcept;

  template <class Work>
  void guarded(Work work) noexcept;

  device::Device& device_;
  Stores& stores_;
  const StopFlag& stop_;
  Trace* trace_;
  Post post_;
  std::atomic<int64_t> messages_under_way_ = 0;
  std::mutex calling_back_;
  Scoreboard board_;
  std::optional<GpuLanes> gpu_;
  std::deque<Kernel> kernels_;
  uint64_t launched_ = 0;
  uint64_t marked_ = 0;
  std::deque<Ticket> background_;
  double stall_seconds_ = 0;
  double working_seconds_ = 0;
  DiskLane disk_reads_;
  DiskLane disk_writes_;
  std::array<Workers, index_of(Lane::host)> lane_workers_;  // The compute lane uses none.
  Workers host_task_workers_;
};

}  // namespace spillway::schedule
