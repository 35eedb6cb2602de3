#pragma once

#include <deque>

#include "engine/schedule/scoreboard.h"
#include "engine/schedule/stores.h"
#include "engine/schedule/trace.h"
#include "engine/schedule/workers.h"

namespace spillway {

class Messenger;
struct Envelope;

/// Where messages go, and where their bytes are counted.
struct Post {
  Messenger* messenger = nullptr;
  Traffic* traffic = nullptr;
};

/// Runs steps as early as their waits allow. Transfers and host tasks have threads of their own. Compute steps
/// run on the caller's thread, so that OpenMP's threads are the only busy ones.
class Executor {
 public:
  Executor(Device& device, Stores& stores, const StopFlag& stop, Trace* trace, Post post = {});
  ~Executor();

  void add(Step step, TileSource source);

  /// Compute steps that have not been launched, and others that have not been seen to finish.
  size_t backlog() const { return kernels_.size() + background_.size(); }

  /// Launches compute steps, and waits for others, until the backlog is no more than `steps`.
  void work_down_to(size_t steps);

  /// Launches compute steps until no more than `kernels` are left.
  void launch_down_to(size_t kernels);
  /// With the waits between them. Zero until some have run.
  double kernels_per_second() const { return launched_ > 0 ? static_cast<double>(launched_) / working_seconds_ : 0; }

  void wait_for(const Waits& waits);

  /// Cancels what has not started, and returns once nothing runs any more.
  void cancel(const std::exception_ptr& reason) noexcept;
  void throw_if_failed();

  /// For how long the device had nothing to do while compute steps waited for data.
  double stall_seconds() const { return stall_seconds_; }

 private:
  struct Kernel {
    Waits waits;
    std::unique_ptr<Task> task;
    bool awaited = false;  // Another lane waits for it, so a GPU must say when it is done.
  };

  void add_background(Step step, TileSource source);
  void run_background(const Step& step, const TileSource& source);
  void post_message(const Envelope& envelope, const Step& step);
  void launch_next();
  void stall_for(const Waits& waits);
  void signal_gpu(std::shared_ptr<Task> notice = nullptr);
  void run_body(const Task& task, std::byte* pool);

  template <class Work>
  void guarded(Work work) noexcept;

  Device& device_;
  Gpu* gpu_;
  Stores& stores_;
  const StopFlag& stop_;
  Trace* trace_;
  Post post_;
  std::atomic<int64_t> messages_under_way_ = 0;
  std::mutex calling_back_;
  Scoreboard board_;
  std::deque<Kernel> kernels_;
  uint64_t launched_ = 0;
  uint64_t signalled_ = 0;
  std::deque<Ticket> background_;
  std::atomic<Clock::time_point> gpu_finished_at_{};
  double stall_seconds_ = 0;
  double working_seconds_ = 0;
  std::array<Workers, kLaneCount> workers_;  // Those of the compute lane wait for the GPU.
};

}  // namespace spillway
