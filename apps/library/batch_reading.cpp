#include "apps/library/batch_reading.h"

#include <fmt/format.h>

namespace spillway {
namespace {

void submit_read(TaskQueue& queue, const WindowReader& reader, WindowReader::Destination destination) {
  const Tile workspace(queue, reader.workspace_bytes());
  const auto read = [reader, destination = std::move(destination)](const TaskContext& task) {
    reader.read(task.tile(0), task.cancelled, destination);
  };
  queue.submit(std::make_unique<Task>(Task{"fill window", TaskKind::host, {{workspace.id(), Mode::overwrite}}, read}));
}

}  // namespace

void LoaderOptions::declare(OptionTable& table) {
  table.whole("--batch-size,--batch", batch_size, kAtLeastOne, "Rows in a batch (default: 128)");
  declare_shuffling(table, shuffle, shuffle_window);
  table.flag("--drop-last", drop_last, "Leave out a short last batch");
  job.declare_seed(table);
  job.declare_resources(table);
}

BatchReading::BatchReading(Job& job, const LoaderOptions& options, const Samples& arrays, BatchQueue& batches)
    : options_(options),
      batches_(batches),
      feeds_(job, options.shuffle_window, false),
      // As for one pass, so that the data are not kept in memory that the host program may need.
      feed_(std::make_shared<Feed>(feeds_.make(arrays, options.shuffle == Shuffle::blocks, 1))),
      cut_{feed_->geometry.rows, std::min(options.batch_size, feed_->geometry.rows)},
      batches_in_window_(ceil_div(feed_->geometry.window(0).count * feed_->geometry.block_rows, cut_.edge)) {
  for (const auto& array : arrays) {
    row_bytes_.push_back(array->info().row_bytes());
    offsets_.push_back(offsets_.back() + round_up(cut_.edge * row_bytes_.back(), BatchPool::kAlignment));
  }
  // A window that waits, one that is filled, a batch across their border, and two in the program's hands.
  const size_t capacity = 2 * batches_in_window_ + 3;
  constexpr size_t kBookkeepingBytes = 256;
  const size_t bytes = capacity * (offsets_.back() + kBookkeepingBytes);
  const size_t least =
      job.host().ram.used() + bytes +
      std::max(WindowReader{feed_, {feed_->geometry, 0, {}}}.workspace_bytes(), least_ram_to_prepare());
  if (least > job.host().ram.limit()) {
    throw InputError(
        fmt::format("--ram {} is too small for this loader; use at least --ram {}, or a smaller "
                    "--shuffle-window or --batch-size",
                    format_size(job.host().ram.limit()), format_size_option(least + kMiB)));
  }
  reservation_ = Reservation(job.host().ram, bytes, "batches");
  pool_ = std::make_shared<BatchPool>(offsets_.back(), capacity);
}

void BatchReading::rehearse(TaskQueue& queue) { submit_read(queue, {feed_, {feed_->geometry, 0, {}}}, {}); }

void BatchReading::submit(TaskQueue& queue) {
  while (const std::optional<BatchQueue::Order> order = batches_.order()) {
    for (BatchPosition from = order->from; read_epoch(queue, *order, from);) from = {from.epoch + 1, 0};
  }
}

HostBatch BatchReading::make_batch(int64_t number) const {
  HostBatch batch{cut_[number].count, pool_->take()};
  for (size_t array = 0; array < row_bytes_.size(); ++array)
    batch.arrays.push_back(batch.memory.get() + offsets_[array]);
  return batch;
}

bool BatchReading::read_epoch(TaskQueue& queue, const BatchQueue::Order& order, BatchPosition from) {
  std::optional<RandomStream> random;
  if (options_.shuffle == Shuffle::blocks)
    random = RandomStream(options_.job.seed, Purpose::shuffle).branch(from.epoch);
  const int64_t count = options_.batches(cut_.length);
  std::deque<HostBatch> open;  // Those from `next` on that have some of their rows.
  int64_t next = from.batch;
  for (int64_t window = 0, end = 0; next < count; ++window) {
    const WindowReader reader{feed_, {feed_->geometry, window, random}};
    const int64_t first = std::exchange(end, end + reader.order.rows());
    if (end <= cut_[next].first) continue;
    if (!batches_.await_room(order, batches_in_window_)) return false;
    while (next + std::ssize(open) < std::min(count, ceil_div(end, cut_.edge)))
      open.push_back(make_batch(next + std::ssize(open)));
    const int64_t shift = first - cut_[next].first;
    submit_read(queue, reader, [&](size_t array, int64_t place) -> std::byte* {
      const int64_t row = place + shift;
      if (row < 0 || row / cut_.edge >= std::ssize(open)) return nullptr;
      return open[row / cut_.edge].arrays[array] + row % cut_.edge * row_bytes_[array];
    });
    queue.finish();
    for (; next < count && cut_[next].end() <= end; ++next, open.pop_front())
      batches_.put(order, std::move(open.front()));
  }
  batches_.put(order, {});
  return batches_.await_room(order, batches_in_window_);
}

}  // namespace spillway
