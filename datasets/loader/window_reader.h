#pragma once

#include <functional>

#include "datasets/io/array_reader.h"
#include "datasets/loader/block_order.h"
#include "engine/core/stop.h"

namespace spillway::loader {

/// Arrays with the same number of rows, such as inputs and targets, and how to go through them.
struct Feed {
  std::vector<std::shared_ptr<io::ArrayReader>> arrays;
  BlockGeometry geometry;
  size_t pack_bytes = kMiB;  ///< A window is held as tiles of about this size.
  int lanes = 1;             ///< How many blocks are decoded or copied at once.
  /// For padded rows of tokens: how many of each are needed, as int32. It is in memory.
  std::shared_ptr<io::ArrayReader> lengths{};
  int64_t longest = 0;  ///< Of those.
};

/// The bytes of the widest row among `arrays`.
size_t widest_row(const std::vector<std::shared_ptr<io::ArrayReader>>& arrays);

/// Goes through the blocks of one window, several at once.
struct WindowReader {
  /// `room` holds a block of any array, and `workspace` is for reading it.
  using Visitor = std::function<void(int64_t block, Bytes room, Bytes workspace)>;

  std::shared_ptr<const Feed> feed;
  WindowOrder order;

  size_t workspace_bytes() const { return lanes() * lane_bytes(); }
  /// All of them, unless `some` are named.
  void for_each_block(std::byte* workspace, const StopFlag& cancelled, const Visitor& visitor,
                      std::optional<Range> some = std::nullopt) const;

 private:
  size_t block_bytes() const;
  size_t lane_bytes() const;
  int64_t lanes() const;
};

}  // namespace spillway::loader
