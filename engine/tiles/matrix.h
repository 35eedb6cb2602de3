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

/// How the rows of a tile are kept.
enum class Storage : uint8_t {
  dense,   ///< As floats, one after another.
  padded,  ///< As floats, each at a multiple of `device::kVectorBytes`.
  narrow,  ///< As bf16, padded in the same way.
};

/// For the activations that products read and write.
inline Storage storage_for(device::Precision precision) {
  return precision == device::Precision::bf16 ? Storage::narrow : Storage::dense;
}

/// For what a kernel writes for a product alone.
inline Storage factor_storage(device::Precision precision) {
  return precision == device::Precision::bf16 ? Storage::narrow : Storage::padded;
}

/// Floats in a grid of row-major tiles. A tile comes into being when it is first written.
class Matrix {
 public:
  Matrix(schedule::TaskQueue& queue, Tiling rows, Tiling columns, Storage storage = Storage::dense)
      : queue_(&queue), rows_(rows), columns_(columns), storage_(storage), tiles_(rows.count() * columns.count()) {}

  /// Of a single tile.
  Matrix(schedule::TaskQueue& queue, device::Extent extent, Storage storage = Storage::dense)
      : Matrix(queue, {extent.rows, extent.rows}, {extent.columns, extent.columns}, storage) {}

  /// An unwritten matrix that is cut in the same way.
  Matrix like() const { return like(storage_); }
  Matrix like(Storage storage) const { return {*queue_, rows_, columns_, storage}; }

  schedule::TaskQueue& queue() const { return *queue_; }
  const Tiling& rows() const { return rows_; }
  const Tiling& columns() const { return columns_; }
  Storage storage() const { return storage_; }
  bool is_narrow() const { return storage_ == Storage::narrow; }
  device::Extent extent(TileIndex at) const { return {rows_[at.row].count, columns_[at.column].count}; }
  int64_t elements(TileIndex at) const { return extent(at).rows * extent(at).columns; }
  bool has(TileIndex at) const { return static_cast<bool>(tiles_[position(at)]); }

  /// Ask before an operation that adds to every tile, perhaps a part at a time.
  bool is_written() const { return has({0, 0}); }

  schedule::Operand<const float> read(TileIndex at) const {
    return operand(tiles_[position(at)], schedule::Mode::read, at, storage_).as_read();
  }
  schedule::Operand<float> update(TileIndex at) { return write(at, schedule::Mode::update); }
  schedule::Operand<float> overwrite(TileIndex at) { return write(at, schedule::Mode::overwrite); }

  /// For a tile that several tasks build up: the first overwrites it, and the others update it.
  schedule::Operand<float> contribute(TileIndex at) { return has(at) ? update(at) : overwrite(at); }
  /// The same for tasks that each add to all of it.
  schedule::Operand<float> add_to(TileIndex at) { return has(at) ? update(at).adding(true) : overwrite(at); }

  /// As a product reads it. In bf16, floats are rounded into a copy, which serves until the tile is written again.
  schedule::Operand<const float> factor(TileIndex at, device::Precision precision) const;
  bool has_rounded(TileIndex at) const { return !rounded_.empty() && rounded_[position(at)]; }
  /// The tile and that copy, for a task that writes both.
  std::pair<schedule::Operand<float>, schedule::Operand<float>> update_with_rounded(TileIndex at);

  void set_source(TileIndex at, schedule::TileSource source);
  void release(TileIndex at);

  /// Calls `visitor(TileIndex)` in row-major order.
  template <class Visitor>
  void for_each_tile(Visitor visitor) const {
    for (int64_t row = 0; row < rows_.count(); ++row) {
      for (int64_t column = 0; column < columns_.count(); ++column) visitor(TileIndex{row, column});
    }
  }

 private:
  size_t position(TileIndex at) const { return at.row * columns_.count() + at.column; }
  int64_t stride(TileIndex at, Storage storage) const;
  size_t bytes(TileIndex at, Storage storage) const;
  schedule::Operand<float> operand(const schedule::Tile& tile, schedule::Mode mode, TileIndex at,
                                   Storage storage) const;
  schedule::Operand<float> write(TileIndex at, schedule::Mode mode);
  void forget_rounded(TileIndex at) {
    if (!rounded_.empty()) rounded_[position(at)] = schedule::Tile();
  }

  schedule::TaskQueue* queue_;
  Tiling rows_;
  Tiling columns_;
  Storage storage_;
  std::vector<schedule::Tile> tiles_;
  mutable std::vector<schedule::Tile> rounded_;
};

}  // namespace spillway::tiles
