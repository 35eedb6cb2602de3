#pragma once

#include <deque>

#include "engine/estimate/rates.h"
#include "engine/estimate/sampler.h"
#include "engine/estimate/timetable.h"
#include "engine/schedule/abridger.h"
#include "engine/schedule/layout.h"

namespace spillway::estimate {

class AssumedGpu;

/// What the engine would do for a job.
struct PlanCost {
  /// For bytes that are read and written again while nothing else runs.
  void add_copy(double bytes, const Rates& rates) {
    const double copying = bytes / rates.disk_read_bytes + bytes / rates.file_write_bytes;
    seconds += copying;
    disk_seconds += copying;
    disk_read += bytes;
    disk_written += bytes;
  }

  double seconds = 0;

  // For how long each part would be busy.
  double compute_seconds = 0;
  double disk_seconds = 0;
  double link_seconds = 0;
  double network_seconds = 0;
  double host_seconds = 0;  ///< All cores, with decoding inputs and encoding results.

  double disk_read = 0;
  double disk_written = 0;
  double tile_disk_bytes = 0;  ///< The part of those two that is tiles going to and fro.
  double to_device = 0;
  double from_device = 0;
  double to_ranks = 0;
  double from_ranks = 0;
  double launches = 0;  ///< Counted only on an assumed card.

  size_t ram_peak = 0;
  size_t vram_peak = 0;
  size_t spill_peak = 0;
};

struct EstimateSetting {
  Rates rates;
  int kernel_threads = 1;
  size_t cache_bytes = 0;
  AssumedGpu* assumed_gpu = nullptr;  ///< The device, if its kernels cannot be timed and are priced from `rates`.
  size_t task_bulk = 1;               ///< It divides the engine's usual lookahead.
};

/// A queue that plans as the engine does, and prices the steps in place of running them.
class Estimator final : public schedule::TaskQueue {
 public:
  Estimator(memory::Host& host, device::Device& device, const schedule::Footprint& footprint,
            const schedule::Layout& layout, const EstimateSetting& setting);

  device::Device& device() override { return device_; }
  void accept(std::unique_ptr<schedule::Task> task) override;
  void finish() override;
  void repeat(int64_t count, const std::function<void(int64_t)>& body) override { abridger_.repeat(count, body); }

  /// For what was submitted before the last `finish`.
  PlanCost cost() const;

 private:
  struct PricedTask {
    Price price;
    double weight;
    double times;
  };

  schedule::TileId add_tile(size_t bytes, schedule::TileSource source) override;
  void release_tile(schedule::TileId tile) noexcept override { planner_.release(tile); }

  void echo(const schedule::Task& message);
  Price price_kernel(const schedule::Task& task);
  void plan_down_to(size_t tasks);
  Occupancy count_step(const schedule::Step& step, const PricedTask& task);
  Occupancy count_host_work(const Price& price, double weight, double write_rate);
  Occupancy count_message(const schedule::Task& task, double weight);
  Occupancy count_link(const schedule::Step& step, double weight);

  memory::Host& host_;
  device::Device& device_;
  schedule::Layout layout_;
  EstimateSetting setting_;
  schedule::Planner planner_;
  Sampler sampler_;
  schedule::Abridger abridger_;
  Timetable timetable_;
  std::vector<TileFacts> tiles_;
  TileFacts last_sent_{};
  std::deque<PricedTask> unplanned_;
  double kernel_bytes_ = 0;  // That kernels have gone through.
  double reading_seconds_ = 0;
  double writing_seconds_ = 0;
  double taken_core_seconds_ = 0;  // By the disk and by messages.
  PlanCost totals_;
};

}  // namespace spillway::estimate
