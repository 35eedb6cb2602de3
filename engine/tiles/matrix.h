#pragma once

#include <vector>

#include "engine/schedule/task_queue.h"
#include "engine/tiles/tiling.h"

namespace spillway::tiles {

/// The place of a tile in a matrix.
struct TileIndex {
  int64_t row;
  int64_t column;
};

/// Floats in a grid of row-major tiles. A tile comes into being when it is first written.
class Matrix {
 public:
  Matrix(schedule::TaskQueue& queue, Tiling rows, Tiling columns)
      : queue_(&queue), rows_(rows), columns_(columns), tiles_(rows.count() * columns.count()) {}

  /// Of a single tile.
  Matrix(schedule::TaskQueue& queue, device::Extent extent)
      : Matrix(queue, {extent.rows, extent.rows}, {extent.columns, extent.columns}) {}

  /// An unwritten matrix that is cut in the same way.
  Matrix like() const { return {*queue_, rows_, columns_}; }

  schedule::TaskQueue& queue() const { return *queue_; }
  const Tiling& rows() const { return rows_; }
  const Tiling& columns() const { return columns_; }
  device::Extent extent(TileIndex at) const { return {rows_[at.row].count, columns_[at.column].count}; }
  int64_t elements(TileIndex at) const { return extent(at).rows * extent(at).columns; }
  bool has(TileIndex at) const { return static_cast<bool>(tiles_[position(at)]); }

  /// Ask before an operation that adds to every tile, perhaps a part at a time.
  bool is_written() const { return has({0, 0}); }

  schedule::Operand<const float> read(TileIndex at) const {
    return tiles_[position(at)].read<float>(extent(at).columns);
  }
  schedule::Operand<float> update(TileIndex at) { return tiles_[position(at)].update<float>(extent(at).columns); }

  schedule::Operand<float> overwrite(TileIndex at) {
    if (!has(at)) tiles_[position(at)] = schedule::Tile(*queue_, bytes(at));
    return tiles_[position(at)].overwrite<float>(extent(at).columns);
  }

  /// For a tile that several tasks build up: the first overwrites it, and the others update it.
  schedule::Operand<float> contribute(TileIndex at) { return has(at) ? update(at) : overwrite(at); }

  void set_source(TileIndex at, schedule::TileSource source) {
    tiles_[position(at)] = schedule::Tile(*queue_, bytes(at), std::move(source));
  }
  void release(TileIndex at) { tiles_[position(at)] = schedule::Tile(); }

  /// Calls `visitor(TileIndex)` in row-major order.
  template <class Visitor>
  void for_each_tile(Visitor visitor) const {
    for (int64_t row = 0; row < rows_.count(); ++row) {
      for (int64_t column = 0; column < columns_.count(); ++column) visitor(TileIndex{row, column});
    }
  }

 private:
  size_t position(TileIndex at) const { return at.row * columns_.count() + at.column; }
  size_t bytes(TileIndex at) const { return elements(at) * sizeof(float); }

  schedule::TaskQueue* queue_;
  Tiling rows_;
  Tiling columns_;
  std::vector<schedule::Tile> tiles_;
};

}  // namespace spillway::tiles
