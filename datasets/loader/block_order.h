// The order of rows in a pass: blocks are shuffled, then the rows within a window of blocks (CorgiPile). It
// depends on the data, the window and the seed, and never on the budget.
#pragma once

#include <optional>

#include "engine/core/permutation.h"
#include "engine/core/shape.h"

namespace spillway::loader {

struct BlockGeometry {
  /// Blocks are whole granules, unless a window could then not hold enough of them.
  static BlockGeometry choose(int64_t rows, size_t row_bytes, int64_t granule_rows, size_t window_bytes, bool shuffled);

  int64_t blocks() const;

  /// The places in the pass's order of blocks that a window covers. No window is larger than the first.
  Range window(int64_t number) const;

  int64_t rows = 0;
  int64_t block_rows = 1;
  int64_t windows = 1;
};

/// Small enough that a tenth of the data's size is a workable budget.
size_t default_window_bytes(size_t data_bytes);

/// Which rows one window holds, and where.
class WindowOrder {
 public:
  /// Without `random` the rows keep their order.
  WindowOrder(const BlockGeometry& geometry, int64_t number, std::optional<RandomStream> random);

  int64_t blocks() const { return places_.count; }
  int64_t rows() const { return unshuffled_start(blocks()); }

  /// The rows of the data that make the window's block number `block`.
  Range source(int64_t block) const;

  /// Where in the window a row of that block goes.
  int64_t destination(int64_t block, int64_t row) const {
    const int64_t unshuffled = unshuffled_start(block) + row;
    return row_order_ ? (*row_order_)(unshuffled) : unshuffled;
  }

  /// The row of the data that goes to this place in the window.
  int64_t source_row(int64_t place) const;

 private:
  int64_t unshuffled_start(int64_t block) const {
    return block * geometry_.block_rows - (block > short_block_ ? missing_rows_ : 0);
  }

  BlockGeometry geometry_;
  Range places_;
  std::optional<Permutation> block_order_;
  std::optional<Permutation> row_order_;
  int64_t short_block_ = 0;  // The data's last block, if this window has it.
  int64_t missing_rows_ = 0;
};

}  // namespace spillway::loader
