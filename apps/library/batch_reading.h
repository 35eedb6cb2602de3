#pragma once

#include "apps/library/batch_pool.h"
#include "apps/library/batch_queue.h"
#include "apps/train/feeds.h"
#include "apps/train/train_options.h"

namespace spillway {

struct LoaderOptions {
  JobOptions job;
  int64_t batch_size = 128;
  Shuffle shuffle = Shuffle::blocks;
  std::optional<Size> shuffle_window;
  bool drop_last = false;

  void declare(OptionTable& table);

  int64_t batches(int64_t rows) const { return drop_last ? rows / batch_size : ceil_div(rows, batch_size); }
};

/// Keeps a queue filled with batches, a window ahead and in the order that training takes. Rows go from the blocks
/// that are read straight to their places in the batches.
class BatchReading final : public Workload {
 public:
  BatchReading(Job& job, const LoaderOptions& options, const Samples& arrays, BatchQueue& batches);

  int kernel_threads(int /*threads*/) const override { return 1; }
  void rehearse(TaskQueue& queue) override;
  size_t least_ram_to_prepare() const override { return feeds_.least_ram_to_stage(); }
  size_t bytes_to_stage(size_t spare_ram) const override { return feeds_.bytes_to_stage(spare_ram); }
  void prepare(size_t spare_ram) override { feeds_.stage(spare_ram); }
  /// Returns once the queue is closed.
  void submit(TaskQueue& queue) override;

 private:
  /// Returns whether the order still stands.
  bool read_epoch(TaskQueue& queue, const BatchQueue::Order& order, BatchPosition from);
  HostBatch make_batch(int64_t number) const;

  const LoaderOptions& options_;
  BatchQueue& batches_;
  Feeds feeds_;
  std::shared_ptr<const Feed> feed_;
  Tiling cut_;
  size_t batches_in_window_;
  std::vector<size_t> row_bytes_;
  std::vector<size_t> offsets_{0};  // Of each array in a batch, and then of its end.
  Reservation reservation_;
  std::shared_ptr<BatchPool> pool_;
};

}  // namespace spillway
