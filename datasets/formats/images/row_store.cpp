#include "datasets/formats/images/row_store.h"

#include <algorithm>

#include "engine/core/units.h"

namespace spillway::formats {

RowStore::RowStore(DecodingRoom& room, size_t row_bytes, size_t rows) : row_bytes_(row_bytes) {
  const size_t bytes = round_up(row_bytes * rows, kPageBytes);
  room.wanted += bytes;
  if (bytes <= room.unused.size()) {
    memory_ = room.unused.first(bytes);
    room.unused = room.unused.subspan(bytes);
    std::ranges::fill(memory_, std::byte{0});
    return;
  }
  scratch_ = sys::File::create_scratch(room.host.scratch, room.host.traffic);
  const std::byte end{0};
  scratch_->write(bytes, {&end, 1});  // What precedes it reads as zeros.
}

std::byte* RowStore::access(size_t first, size_t count, bool writes) {
  if (!scratch_) return &memory_[first * row_bytes_];
  if (strip_changed_) scratch_->write(strip_offset_, strip_);
  strip_.resize(count * row_bytes_);
  strip_offset_ = first * row_bytes_;
  strip_changed_ = writes;
  scratch_->read_through(strip_offset_, strip_);
  return strip_.data();
}

}  // namespace spillway::formats
