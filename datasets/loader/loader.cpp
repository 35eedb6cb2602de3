#include "datasets/loader/loader.h"

#include <cstring>
#include <stdexcept>

namespace spillway {
namespace {

/// The body of the host task that fills a window.
struct WindowFill {
  // Its accesses. The packs follow, with a tile for each array.
  static constexpr size_t kWorkspace = 1;
  static constexpr size_t kFirstPack = 2;

  WindowReader reader;
  int64_t pack_rows;

  void operator()(const TaskContext& task) const {
    const auto& arrays = reader.feed->arrays;
    reader.for_each_block(task.tile(kWorkspace), task.cancelled, [&](int64_t block, Bytes room, Bytes workspace) {
      const Range rows = reader.order.source(block);
      for (size_t array = 0; array < arrays.size(); ++array) {
        const size_t row_bytes = arrays[array]->info().row_bytes();
        const ConstBytes values = arrays[array]->read_within(rows, room, workspace);
        for (int64_t row = 0; row < rows.count; ++row) {
          const int64_t place = reader.order.destination(block, row);
          std::byte* const pack = task.tile(kFirstPack + place / pack_rows * arrays.size() + array);
          std::memcpy(pack + place % pack_rows * row_bytes, &values[row * row_bytes], row_bytes);
        }
      }
    });
  }
};

}  // namespace

Loader::Loader(TaskQueue& queue, Feed feed)
    : queue_(queue),
      feed_(std::make_shared<const Feed>(std::move(feed))),
      pack_rows_(std::max<int64_t>(1, static_cast<int64_t>(feed_->pack_bytes / widest_row(feed_->arrays)))),
      turnstile_(queue) {
  start_pass(std::nullopt);
}

void Loader::start_pass(std::optional<RandomStream> random, std::optional<Range> part) {
  const BlockGeometry& geometry = feed_->geometry;
  const Range rows = part.value_or(Range{0, geometry.rows});
  const auto rows_of = [&](int64_t window) { return WindowOrder(geometry, window, random).rows(); };
  random_ = random;
  next_window_ = 0;
  rows_to_skip_ = rows.first;
  while (rows_to_skip_ > 0 && rows_to_skip_ >= rows_of(next_window_)) rows_to_skip_ -= rows_of(next_window_++);
  uncounted_rows_ = std::min(round_up(rows_to_skip_ + rows.count, geometry.window(0).count * geometry.block_rows),
                             geometry.rows - rows.first + rows_to_skip_);
  unread_ = {};
  packs_.clear();
}

void Loader::fill_next_window() {
  if (next_window_ == feed_->geometry.windows) throw std::logic_error("a pass was asked for more rows than it has");
  const WindowFill fill{{feed_, WindowOrder(feed_->geometry, next_window_++, random_)}, pack_rows_};
  const Tile workspace(queue_, fill.reader.workspace_bytes());
  // In turn, since later windows must not take the disk from this one.
  std::vector<Access> accesses{turnstile_.turn().access(), {workspace.id(), Mode::overwrite}};

  // Sized as if every block were whole, so that the first window is the largest under any seed.
  const Tiling packs{fill.reader.order.blocks() * feed_->geometry.block_rows, pack_rows_};
  packs_.clear();
  packs_.resize(packs.count());
  for (int64_t pack = 0; pack < packs.count(); ++pack) {
    for (const auto& array : feed_->arrays) {
      accesses.push_back(
          {packs_[pack].emplace_back(queue_, packs[pack].count * array->info().row_bytes()).id(), Mode::overwrite});
    }
  }
  const int64_t rows = fill.reader.order.rows();
  unread_ = {rows_to_skip_, rows - rows_to_skip_};
  rows_to_skip_ = 0;
  const Effort effort{.points = rows,
                      .subject = feed_->arrays[0].get(),
                      .times = static_cast<double>(std::exchange(uncounted_rows_, 0)) / static_cast<double>(rows)};
  queue_.submit(std::make_unique<Task>(Task{{"fill window", effort}, TaskKind::host, std::move(accesses), fill}));
}

void Loader::take(std::span<const BatchTarget> targets) {
  const int64_t wanted = targets.front().matrix.rows().length;
  for (int64_t done = 0; done < wanted;) {
    while (unread_.count == 0) fill_next_window();
    std::vector<Tile>& pack = packs_[unread_.first / pack_rows_];
    const int64_t first = unread_.first % pack_rows_;
    const int64_t count = std::min({wanted - done, unread_.count, pack_rows_ - first});
    for (size_t array = 0; array < targets.size(); ++array) {
      const StoredRows rows{pack[array], feed_->arrays[array]->info().type, {first, count}};
      convert_rows(rows, targets[array].rescaling, targets[array].matrix, done);
    }
    done += count;
    unread_ = {unread_.first + count, unread_.count - count};
    if (first + count == pack_rows_) pack.clear();
    if (unread_.count == 0) packs_.clear();
  }
}

}  // namespace spillway
