#pragma once

#include "engine/schedule/executor.h"
#include "engine/schedule/planner.h"
#include "engine/schedule/task_queue.h"

namespace spillway::schedule {

struct EngineOptions {
  size_t lookahead = 16384;  ///< How many coming tasks the planner sees.
  size_t run_ahead = 16384;  ///< How many steps are planned before they are due, and so may start early.
  Trace* trace = nullptr;
  bool defers_stop = false;  ///< The workload looks for a request to stop itself.
  ranks::Messenger* messenger = nullptr;
};

/// Runs tasks within the budgets, moving tiles between the disk, host memory and the GPU.
///
/// After a failure nothing runs any more, and every call throws it. Tasks that are left when the engine goes are
/// cancelled.
class Engine final : public TaskQueue {
 public:
  /// `vram` is null on the CPU.
  Engine(memory::Host& host, device::Device& device, memory::Budget* vram, const Layout& layout,
         const EngineOptions& options = {});

  device::Device& device() override { return device_; }
  void accept(std::unique_ptr<Task> task) override;

  void finish() override;
  double keep_pace(double lead_seconds) override;
  void work_until(const std::function<bool()>& is_over) override;

  double stall_seconds() const { return executor_.stall_seconds(); }

 private:
  TileId add_tile(size_t bytes, TileSource source) override;
  void release_tile(TileId tile) noexcept override { planner_.release(tile); }

  void plan_down_to(size_t tasks);

  template <class Work>
  void cancel_on_failure(Work work);

  device::Device& device_;
  EngineOptions options_;
  Stores stores_;
  Planner planner_;
  std::vector<TileSource> sources_;
  StopFlag never_;
  Executor executor_;
  size_t period_tasks_ = 0;
};

}  // namespace spillway::schedule
