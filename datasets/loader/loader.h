#pragma once

#include "datasets/loader/window_reader.h"
#include "engine/array/operations.h"

namespace spillway {

/// Where the rows of one of a feed's arrays go.
struct BatchTarget {
  Matrix& matrix;
  Rescaling rescaling{};
};

/// Submits the tasks that turn a feed into batches. A host task fills each window with rows in their final order
/// and their stored type; the planner starts it early, so that it overlaps with the steps before.
class Loader {
 public:
  Loader(TaskQueue& queue, Feed feed);

  const Feed& feed() const { return *feed_; }

  /// Without `random` the rows keep their order. `part` is the rows of that order that will be taken, if not all.
  void start_pass(std::optional<RandomStream> random, std::optional<Range> part = std::nullopt);

  /// Fills one matrix for each array with the pass's next rows.
  void take(std::span<const BatchTarget> targets);

 private:
  void fill_next_window();

  TaskQueue& queue_;
  std::shared_ptr<const Feed> feed_;
  int64_t pack_rows_;
  Turnstile turnstile_;
  std::optional<RandomStream> random_;
  int64_t next_window_ = 0;
  int64_t rows_to_skip_ = 0;
  int64_t uncounted_rows_ = 0;            // That the pass will read, and of which no task has told a forecast.
  Range unread_;                          // Rows of the present window.
  std::vector<std::vector<Tile>> packs_;  // For each pack, a tile for each array.
};

}  // namespace spillway
