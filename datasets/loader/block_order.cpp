#include "datasets/loader/block_order.h"

#include <algorithm>
#include <bit>

#include "engine/core/units.h"

namespace spillway::loader {
namespace {

/// With fewer, a window of data that is sorted by label is no fair sample, and accuracy suffers.
constexpr int64_t kLeastBlocksPerWindow = 128;

constexpr size_t kLargestBlockBytes = kMiB;
constexpr size_t kLargestOrderedWindowBytes = 4 * kMiB;
constexpr int64_t kBlocksPerOrderedWindow = 8;

}  // namespace

size_t default_window_bytes(size_t data_bytes) { return std::clamp(data_bytes / 24, kMiB, 32 * kMiB); }

BlockGeometry BlockGeometry::choose(int64_t rows, size_t row_bytes, int64_t granule_rows, size_t window_bytes,
                                    bool shuffled) {
  const auto rows_in = [&](size_t bytes) { return std::max<int64_t>(1, static_cast<int64_t>(bytes / row_bytes)); };
  const int64_t windows =
      ceil_div(rows, rows_in(shuffled ? window_bytes : std::min(window_bytes, kLargestOrderedWindowBytes)));
  const int64_t window_rows = rows / windows;
  // One window shuffles everything, however large its blocks are.
  const bool needs_many = shuffled && windows > 1;
  const int64_t largest = std::max<int64_t>(1, needs_many ? window_rows / kLeastBlocksPerWindow : window_rows);
  const int64_t good = std::min({largest, rows_in(kLargestBlockBytes), ceil_div(window_rows, kBlocksPerOrderedWindow)});
  auto block_rows = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(good)));
  if (granule_rows <= largest) block_rows = std::max(granule_rows, block_rows / granule_rows * granule_rows);
  return {rows, block_rows, windows};
}

int64_t BlockGeometry::blocks() const { return ceil_div(rows, block_rows); }

Range BlockGeometry::window(int64_t number) const { return even_part(blocks(), windows, number); }

WindowOrder::WindowOrder(const BlockGeometry& geometry, int64_t number, std::optional<RandomStream> random)
    : geometry_(geometry), places_(geometry.window(number)) {
  const int64_t last = geometry.blocks() - 1;
  if (random) block_order_.emplace(geometry.blocks(), random->branch(0));
  short_block_ = (block_order_ ? block_order_->inverse(last) : last) - places_.first;
  if (short_block_ >= 0) missing_rows_ = geometry.blocks() * geometry.block_rows - geometry.rows;
  if (random) row_order_.emplace(rows(), random->branch(number + 1));
}

int64_t WindowOrder::source_row(int64_t place) const {
  const int64_t unshuffled = row_order_ ? row_order_->inverse(place) : place;
  int64_t block = unshuffled / geometry_.block_rows;
  if (unshuffled >= unshuffled_start(block + 1)) ++block;
  return source(block).first + unshuffled - unshuffled_start(block);
}

Range WindowOrder::source(int64_t block) const {
  const int64_t place = places_.first + block;
  const int64_t first = (block_order_ ? (*block_order_)(place) : place) * geometry_.block_rows;
  return {first, std::min(geometry_.block_rows, geometry_.rows - first)};
}

}  // namespace spillway::loader
