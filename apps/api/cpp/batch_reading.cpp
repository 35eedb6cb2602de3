#include "apps/api/cpp/batch_reading.h"

#include "engine/core/refusal.h"

namespace spillway {

void LoaderOptions::declare(jobs::OptionTable& table) {
  table.whole("batch-size,batch", batch_size, kAtLeastOne, "Rows in a batch (default: 128)");
  jobs::declare_shuffling(table, shuffle, shuffle_window);
  table.flag("drop-last", drop_last, "Leave out a short last batch");
  samples.declare(table);
  job.declare_reading(table);
  job.declare_seed(table);
  job.declare_resources(table);
}

BatchReading::BatchReading(jobs::Job& job, const LoaderOptions& options, const jobs::Samples& arrays,
                           BatchQueue& batches)
    : options_(options),
      batches_(batches),
      feeds_(job, options.shuffle_window, false),
      // As for one pass, so that the data are not kept in memory that the host program may need.
      feed_(std::make_shared<loader::Feed>(feeds_.make(arrays, options.shuffle == jobs::Shuffle::blocks, 1))),
      cut_{feed_->geometry.rows, std::min(options.batch_size, feed_->geometry.rows)} {
  // Those that wait, one that is being gathered and one that lacks rows lie in one window, unless batches are long.
  const loader::BlockGeometry& geometry = feed_->geometry;
  const int64_t window_rows = geometry.window(geometry.windows - 1).count * geometry.block_rows;
  batches_ahead_ = std::max<int64_t>(1, (window_rows - geometry.block_rows) / cut_.edge - 2);
  const size_t windows = 1 + ceil_div<int64_t>((batches_ahead_ + 2) * cut_.edge, window_rows);
  windows_ = std::make_shared<HostWindows>(*feed_, cut_.edge, windows);
  constexpr size_t kBytesOfPendingBatch = 192;
  const size_t bytes = windows_->bytes() + windows * ceil_div(window_rows, cut_.edge) * kBytesOfPendingBatch;
  const size_t least =
      job.host().ram.used() + bytes +
      std::max(loader::WindowReader{feed_, {feed_->geometry, 0, {}}}.workspace_bytes(), least_ram_to_prepare());
  if (least > job.host().ram.limit()) {
    refuse(
        "``ram={}`` is too small for this loader; use at least ``ram={}``, or a smaller "
        "``shuffle-window`` or ``batch-size``",
        format_size(job.host().ram.limit()), format_size_option(least + kMiB));
  }
  reservation_ = memory::Reservation(job.host().ram, bytes, "batches");
}

void BatchReading::submit_read(schedule::TaskQueue& queue, const loader::WindowReader& reader) {
  const schedule::Tile workspace(queue, reader.workspace_bytes());
  const auto read = [this, reader](const schedule::TaskContext& task) {
    last_read_ = windows_->read(reader, task.tile(0), task.cancelled);
  };
  queue.submit({"fill window", schedule::TaskKind::host, {{workspace.id(), schedule::Mode::overwrite}}, read});
}

void BatchReading::rehearse(schedule::TaskQueue& queue) { submit_read(queue, {feed_, {feed_->geometry, 0, {}}}); }

void BatchReading::submit(schedule::TaskQueue& queue) {
  while (const std::optional<BatchQueue::Order> order = batches_.order()) {
    for (BatchPosition from = order->from; read_epoch(queue, *order, from);) from = {from.epoch + 1, 0};
  }
}

bool BatchReading::read_epoch(schedule::TaskQueue& queue, const BatchQueue::Order& order, BatchPosition from) {
  std::optional<RandomStream> random;
  if (options_.shuffle == jobs::Shuffle::blocks)
    random = RandomStream(options_.job.seed, Purpose::shuffle).branch(from.epoch);
  const int64_t count = options_.batches(cut_.length);
  std::vector<HostWindows::Part> parts;  // What has been read of the batch `next`.
  int64_t next = from.batch;
  for (int64_t number = 0, end = 0; next < count; ++number) {
    const loader::WindowReader reader{feed_, {feed_->geometry, number, random}};
    const Range rows{end, reader.order.rows()};
    end = rows.end();
    if (end <= cut_[next].first) continue;
    if (!batches_.await_room(order, batches_ahead_)) return false;
    submit_read(queue, reader);
    queue.finish();
    const std::shared_ptr<const HostWindows::Window> window = std::move(last_read_);
    for (; next < count && cut_[next].first < end; ++next) {
      const Range shared = cut_[next].overlap(rows);
      parts.push_back({window, {shared.first - rows.first, shared.count}});
      if (cut_[next].end() > end) break;
      batches_.put(order, [windows = windows_, whole = std::exchange(parts, {})] { return windows->gather(whole); });
    }
  }
  batches_.put(order, {});
  return true;
}

}  // namespace spillway
