#pragma once

#include <string>

#include "engine/schedule/layout.h"

namespace spillway::jobs {

/// What a command runs on the engine. It outlives the engine, so its tasks may refer to it.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Is told the budgets before each rehearsal, where its answer does not depend on how it cuts its work. Returns
  /// the `burst` of its footprint.
  virtual size_t adapt(device::Device& /*device*/, schedule::Allowance /*allowance*/) { return 0; }

  /// How many of the CPU's threads its kernels should have, beside the threads that read.
  virtual int kernel_threads(int threads) const { return threads; }

  /// Subnormal numbers are many times slower on some processors, and a model has no use for them.
  virtual bool flushes_subnormals() const { return true; }

  /// Coming tasks are kept outside the budget. One whose tasks are large divides their usual number by this.
  virtual size_t task_bulk() const { return 1; }

  /// Submits the largest task of every kind, with as many tiles alive as there will be. Nothing runs.
  virtual void rehearse(schedule::TaskQueue& queue) = 0;

  virtual size_t least_ram_to_prepare() const { return 0; }

  /// What libraries will take beside the tiles while the tasks run.
  virtual size_t ram_of_libraries() const { return 0; }
  /// The same on a GPU, for those that the device does not know of.
  virtual size_t vram_of_libraries() const { return 0; }

  /// Gets the inputs ready, keeping up to `spare_ram` for them.
  virtual void prepare(size_t /*spare_ram*/) {}

  virtual void submit(schedule::TaskQueue& queue) = 0;

  /// What `prepare` would write to scratch.
  virtual size_t bytes_to_stage(size_t /*spare_ram*/) const { return 0; }
  /// The least room that its results take, checkpoints included.
  virtual size_t output_bytes() const { return 0; }
  /// What it writes beside its results, if `spilled` bytes of the tiles that it changes do not fit in memory.
  virtual double bytes_written(size_t spilled) const { return static_cast<double>(spilled); }
  /// What would lower that, apart from more memory; or nothing.
  virtual std::string fewer_writes() const { return ""; }
  /// What it reads and writes once more after its tasks, if those take so long.
  virtual size_t bytes_copied_at_end(double /*seconds*/) const { return 0; }

  /// Below this, a smaller `tile` changes nothing.
  virtual size_t least_tile_bytes() const { return kPageBytes; }
  /// An option with which its host tasks would fit, such as "`shuffle-window` 2MiB"; or nothing.
  virtual std::string smaller_host_tasks(size_t /*allowed_bytes*/) const { return ""; }
  /// An option with which it would compute `factor` times as much for each tile that it moves; or nothing.
  virtual std::string denser_work(double /*factor*/) const { return ""; }
};

}  // namespace spillway::jobs
