#pragma once

#include <map>

#include "engine/core/box.h"
#include "engine/core/element_type.h"
#include "engine/schedule/task_queue.h"

namespace spillway::expression {

/// Where the elements of a copy lie in a piece.
struct Placing {
  int64_t first = 0;
  Shape steps;
};

/// What kernels read a type as.
inline ElementType float_or_double(ElementType type) { return type == ElementType::f32 ? type : ElementType::f64; }

/// The integers that a double cannot hold, and that therefore have kernels of their own.
inline bool is_wide_integer(ElementType type) { return type == ElementType::i64 || type == ElementType::u64; }

/// What copies between tiles. A host task leaves the compute thread to its kernels, and is taken only on the CPU, since
/// a card copies far faster. Its pieces have one type.
enum class Copier : uint8_t { kernel, host };

/// A box of an array as one tile, in C order. Copies of it share the tile.
class Piece {
 public:
  Piece(schedule::TaskQueue& queue, Box box, ElementType type);
  /// One whose values begin `lead` bytes into a tile of `padded_bytes`, as a direct read of whole pages leaves them.
  /// `lead` is less than a page, and a multiple of the element's size.
  Piece(schedule::TaskQueue& queue, Box box, ElementType type, size_t lead);
  /// Takes over a tile that a task has written.
  Piece(schedule::TaskQueue& queue, Box box, ElementType type, schedule::Tile written);
  static size_t padded_bytes(size_t bytes) { return round_up(bytes, kPageBytes) + kPageBytes; }

  schedule::TaskQueue& queue() const { return *queue_; }
  const Box& box() const { return box_; }
  ElementType type() const { return type_; }
  int64_t elements() const { return volume_of(box_); }
  bool is_written() const { return state_->written; }
  /// Whether a host task has read it from outside, so that it is in no kernel's cache.
  bool is_from_host() const { return state_->is_from_host; }
  void mark_from_host() { state_->is_from_host = true; }

  template <class T>
  schedule::Operand<const T> read(int64_t stride = 0) const {
    return state_->tile.read<T>(stride).from(0, state_->lead / sizeof(T));
  }
  /// The first task overwrites it, and the others update it.
  template <class T>
  schedule::Operand<T> write(int64_t stride = 0) {
    const schedule::Tile& tile = state_->tile;
    return (std::exchange(state_->written, true) ? tile.update<T>(stride) : tile.overwrite<T>(stride))
        .from(0, state_->lead / sizeof(T));
  }

  /// Of a part of its box.
  Placing placing(const Box& part) const;

  /// Fills `part` with the elements of `from` that `source` places. The types are the same, or this one is double.
  void copy(const Box& part, const Piece& from, const Placing& source);
  /// The same for whatever the two boxes share.
  void copy_overlap(const Piece& from, Copier copier = Copier::kernel);

  /// The same tile, standing for another box of the same shape.
  Piece moved_to(Box box) const {
    Piece moved = *this;
    moved.box_ = std::move(box);
    return moved;
  }

  /// Itself, or a copy by way of double in any type but those of 16-bit floats.
  Piece as(ElementType type) const;
  /// Itself, or a copy, with the values at the start of the tile. A task that is given only an `Access` needs that.
  Piece without_lead() const;

 private:
  struct State {
    schedule::Tile tile;
    size_t lead = 0;
    bool written = false;
    bool is_from_host = false;
  };

  schedule::TaskQueue* queue_;
  Box box_;
  ElementType type_;
  std::shared_ptr<State> state_;
};

/// As `for_each_cell`, but a loop that a dry run may abridge.
void repeat_for_cells(schedule::TaskQueue& queue, const Box& box, const Shape& cell,
                      const std::function<void(const Box&)>& body);

/// A number for the cell in which `box` begins, that is one more for the next cell along any axis. Ranks take cells by
/// it.
int64_t diagonal_of(const Box& box, const Shape& cell);

/// A whole array as a grid of pieces, which the engine may spill.
class PieceGrid {
 public:
  PieceGrid(schedule::TaskQueue& queue, Shape shape, Shape cell, ElementType type)
      : queue_(&queue), shape_(std::move(shape)), cell_(std::move(cell)), type_(type) {}

  const Shape& shape() const { return shape_; }
  const Shape& cell() const { return cell_; }
  ElementType type() const { return type_; }

  /// The piece that holds the first element of `part`.
  Piece& at(const Box& part);

  /// `piece` has the grid's type.
  void put(const Piece& piece, Copier copier);
  Piece get(const Box& box, Copier copier = Copier::kernel);
  /// Lets go of the pieces that `box` reaches into.
  void release(const Box& box);

 private:
  Box cell_of(const Box& part) const;

  schedule::TaskQueue* queue_;
  Shape shape_;
  Shape cell_;
  ElementType type_;
  std::map<Box, Piece> pieces_;
};

}  // namespace spillway::expression
