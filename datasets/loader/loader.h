#pragma once

#include "datasets/loader/window_trade.h"
#include "engine/tiles/operations.h"

namespace spillway::loader {

/// Where the rows of one of a feed's arrays go.
struct BatchTarget {
  tiles::Matrix& matrix;
  tiles::Rescaling rescaling{};
};

/// Submits the tasks that turn a feed into batches. A host task fills each window with rows in their final order
/// and their stored type; the planner starts it early, so that it overlaps with the steps before.
class Loader {
 public:
  /// Each of several ranks takes its `Portion` of every batch, so they need to know the size of those.
  Loader(schedule::TaskQueue& queue, Feed feed, int64_t batch_size = 1);

  const Feed& feed() const { return *feed_; }

  /// Without `random` the rows keep their order. `part` is the rows of that order that will be taken, if not all.
  void start_pass(std::optional<RandomStream> random, std::optional<Range> part = std::nullopt);

  /// Fills one matrix for each array with the pass's next rows: all, or this rank's portion of so many. An idle rank
  /// gets zeros. Returns the feed's `lengths`, if it has any, for the rows of all ranks.
  std::vector<int64_t> take(std::span<const BatchTarget> targets, std::optional<int64_t> batch_rows = std::nullopt);

 private:
  void fill_next_window();
  /// Where a row of the pass is among those that this rank has of the present window.
  int64_t place_of(int64_t row) const;
  void convert(Range places, std::span<const BatchTarget> targets, int64_t first_row);

  schedule::TaskQueue& queue_;
  std::shared_ptr<const Feed> feed_;
  int64_t batch_size_;
  int64_t pack_rows_;
  schedule::Turnstile turnstile_;
  std::optional<RandomStream> random_;
  int64_t next_window_ = 0;
  int64_t next_row_ = 0;
  int64_t uncounted_rows_ = 0;  // That the pass will read, and of which no task has told a forecast.
  Range window_;                // Rows of the pass.
  std::optional<WindowOrder> order_;
  std::shared_ptr<const WindowTrade> trade_;
  std::vector<std::vector<schedule::Tile>> packs_;  // For each pack, a tile for each array.
};

}  // namespace spillway::loader
