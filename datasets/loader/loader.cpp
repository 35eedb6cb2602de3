#include "datasets/loader/loader.h"

#include <cstring>
#include <stdexcept>

#include "datasets/loader/token_rows.h"

namespace spillway::loader {
namespace {

/// The body of the host task that fills a window.
struct WindowFill {
  // Its accesses. The packs follow, with a tile for each array.
  static constexpr size_t kWorkspace = 1;
  static constexpr size_t kFirstPack = 2;

  WindowReader reader;
  int64_t pack_rows;

  void operator()(const schedule::TaskContext& task) const {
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

Loader::Loader(schedule::TaskQueue& queue, Feed feed, int64_t batch_size)
    : queue_(queue),
      feed_(std::make_shared<const Feed>(std::move(feed))),
      batch_size_(batch_size),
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
  next_row_ = rows.first;
  window_ = {};
  while (window_.first < next_row_ && window_.first + rows_of(next_window_) <= next_row_)
    window_.first += rows_of(next_window_++);
  uncounted_rows_ = std::min(round_up(rows.end() - window_.first, geometry.window(0).count * geometry.block_rows),
                             geometry.rows - window_.first);
  packs_.clear();
}

void Loader::fill_next_window() {
  if (next_window_ == feed_->geometry.windows) throw std::logic_error("a pass was asked for more rows than it has");
  const WindowReader reader{feed_, WindowOrder(feed_->geometry, next_window_++, random_)};
  order_ = reader.order;
  window_ = {window_.end(), reader.order.rows()};
  if (!queue_.rank().is_alone())
    trade_ = std::make_shared<WindowTrade>(reader, window_.first, tiles::Tiling{feed_->geometry.rows, batch_size_},
                                           queue_.rank());

  // Sized as if every block were whole, so that the first window is the largest under any seed.
  const tiles::Tiling packs{trade_ ? trade_->most_own_rows() : reader.order.blocks() * feed_->geometry.block_rows,
                            pack_rows_};
  std::vector<schedule::Access> accesses;
  packs_.clear();
  packs_.resize(packs.count());
  for (int64_t pack = 0; pack < packs.count(); ++pack) {
    for (const auto& array : feed_->arrays) {
      accesses.push_back({packs_[pack].emplace_back(queue_, packs[pack].count * array->info().row_bytes()).id(),
                          schedule::Mode::overwrite});
    }
  }
  const schedule::Effort effort{
      .points = window_.count,
      .subject = feed_->arrays[0].get(),
      .times = static_cast<double>(std::exchange(uncounted_rows_, 0)) / static_cast<double>(window_.count)};
  // Windows are read in turn, since later ones must not take the disk from this one.
  if (trade_) return trade_->submit(queue_, turnstile_, effort, std::move(accesses), pack_rows_);
  const schedule::Tile workspace(queue_, reader.workspace_bytes());
  accesses.insert(accesses.begin(), {turnstile_.turn().access(), {workspace.id(), schedule::Mode::overwrite}});
  queue_.submit(
      {{"fill window", effort}, schedule::TaskKind::host, std::move(accesses), WindowFill{reader, pack_rows_}});
}

int64_t Loader::place_of(int64_t row) const {
  return trade_ ? trade_->own_before(row) - trade_->own_before(window_.first) : row - window_.first;
}

std::vector<int64_t> Loader::take(std::span<const BatchTarget> targets, std::optional<int64_t> batch_rows) {
  const int64_t end = next_row_ + batch_rows.value_or(targets.front().matrix.rows().length);
  std::vector<int64_t> lengths;
  for (int64_t done = 0; next_row_ < end;) {
    while (next_row_ >= window_.end()) fill_next_window();
    const int64_t first = place_of(next_row_);
    for (int64_t row = next_row_; feed_->lengths && row < std::min(end, window_.end()); ++row)
      lengths.push_back(length_of(*feed_->lengths, order_.value().source_row(row - window_.first)));
    next_row_ = std::min(end, window_.end());
    const Range places{first, place_of(next_row_) - first};
    convert(places, targets, done);
    done += places.count;
    if (next_row_ == window_.end()) packs_.clear();
  }
  for (const BatchTarget& target : targets) {
    if (!target.matrix.is_written())
      target.matrix.for_each_tile([&](tiles::TileIndex at) { fill(target.matrix, at, 0); });
  }
  return lengths;
}

void Loader::convert(Range places, std::span<const BatchTarget> targets, int64_t first_row) {
  for (int64_t place = places.first; place < places.end();) {
    std::vector<schedule::Tile>& pack = packs_[place / pack_rows_];
    const Range in_pack = Range{place % pack_rows_, places.end() - place}.overlap({0, pack_rows_});
    for (size_t array = 0; array < targets.size(); ++array) {
      tiles::convert_rows({pack[array], feed_->arrays[array]->info().type, in_pack}, targets[array].rescaling,
                          targets[array].matrix, first_row + place - places.first);
    }
    place += in_pack.count;
    if (in_pack.end() == pack_rows_) pack.clear();
  }
}

}  // namespace spillway::loader
