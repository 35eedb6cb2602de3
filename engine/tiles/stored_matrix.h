#pragma once

#include "engine/core/element_type.h"
#include "engine/system/file.h"
#include "engine/tiles/operations.h"

namespace spillway::tiles {

/// A matrix that never changes, and so stays in its file and in its stored type. It moves in strips of whole rows,
/// since each of those is one direct read. A tile is unpacked from the strips of its band when a product needs it.
class StoredMatrix {
 public:
  /// Numbers in C order.
  struct Place {
    std::shared_ptr<const sys::File> file;
    uint64_t offset;
    ElementType type;
  };

  static bool can_hold(const Place& place);

  /// `check` is shown the numbers of each strip when they are first read, and may throw.
  StoredMatrix(schedule::TaskQueue& queue, Tiling rows, Tiling columns, const Place& place,
               const std::function<void(ConstBytes)>& check);

  /// Calls `visitor(rows, operand)` for each strip's part of a tile. The operand has the stored type.
  template <class Visitor>
  void for_each_strip(TileIndex at, Visitor visitor) const {
    for (const Strip& strip : bands_[at.row]) {
      const auto visit = [&]<class Stored>(Stored) {
        const auto lead = static_cast<int64_t>(strip.lead / sizeof(Stored));
        visitor(strip.rows, strip.tile.read<Stored>(columns_.length).from(0, lead + columns_[at.column].first));
      };
      type_ == ElementType::f32 ? visit(float{}) : (type_ == ElementType::f16 ? visit(Half{}) : visit(BrainFloat{}));
    }
  }

  /// One tile, as a matrix of its own.
  Matrix unpack(TileIndex at, Storage storage) const;

 private:
  struct Strip {
    Range rows;
    size_t lead;  ///< The tile holds whole pages of the file, and so this many bytes before the first number.
    schedule::Tile tile;
  };

  schedule::TaskQueue& queue_;
  Tiling rows_;
  Tiling columns_;
  ElementType type_;
  std::vector<std::vector<Strip>> bands_;
};

}  // namespace spillway::tiles
