#pragma once

#include <vector>

#include "engine/schedule/task.h"

namespace spillway::schedule {

/// A record for each tile. Identifiers stay small, since those of tiles that have gone are used again.
template <class Record>
class TileTable {
 public:
  TileId add(const Record& record) {
    if (unused_.empty()) {
      unused_.push_back(static_cast<TileId>(records_.size()));
      records_.emplace_back();
    }
    const TileId tile = unused_.back();
    unused_.pop_back();
    (*this)[tile] = record;
    return tile;
  }

  /// The most tiles that there have been at once.
  size_t size() const { return records_.size(); }
  void remove(TileId tile) { unused_.push_back(tile); }
  Record& operator[](TileId tile) { return records_[index_of(tile)]; }
  const Record& operator[](TileId tile) const { return records_[index_of(tile)]; }

 private:
  std::vector<Record> records_;
  std::vector<TileId> unused_;
};

}  // namespace spillway::schedule
