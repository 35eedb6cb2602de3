#pragma once

#include <functional>

#include "datasets/formats/array_reader.h"
#include "datasets/loader/block_order.h"
#include "engine/core/stop.h"

namespace spillway {

/// Arrays with the same number of rows, such as inputs and targets, and how to go through them.
struct Feed {
  std::vector<std::shared_ptr<ArrayReader>> arrays;
  BlockGeometry geometry;
  size_t pack_bytes = kMiB;  ///< A window is held as tiles of about this size.
  int lanes = 1;             ///< How many blocks are decoded or copied at once.
};

/// The bytes of the widest row among `arrays`.
size_t widest_row(const std::vector<std::shared_ptr<ArrayReader>>& arrays);

/// Reads the blocks of one window, and puts each row where its place in the final order says.
struct WindowReader {
  /// Null for a row that is not wanted. Several threads call it at once.
  using Destination = std::function<std::byte*(size_t array, int64_t place)>;

  std::shared_ptr<const Feed> feed;
  WindowOrder order;

  size_t workspace_bytes() const { return lanes() * lane_bytes(); }
  void read(std::byte* workspace, const StopFlag& cancelled, const Destination& destination) const;

 private:
  size_t block_bytes() const;
  size_t lane_bytes() const;
  int64_t lanes() const;
};

}  // namespace spillway
