#include "datasets/formats/chunk_compressor.h"

#include <algorithm>
#include <utility>

#include "datasets/io/lanes.h"
#include "engine/core/box_copy.h"

namespace spillway::formats {

ChunkCompressor::ChunkCompressor(const std::vector<PlacedVariable>& variables, const memory::Host& host) {
  constexpr size_t kSharesOfBudget = 16;
  constexpr size_t kMostForLane = 64;
  for (const PlacedVariable& variable : variables) {
    if (variable.values || variable.chunk.empty()) continue;
    chunk_bytes_ = std::max(chunk_bytes_, variable.chunk_bytes());
    if (variable.compression)
      library_bytes_ = std::max(library_bytes_, io::bytes_to_pack(variable.compression, variable.chunk_bytes()));
  }
  if (library_bytes_ == 0) return;
  const size_t affordable = host.ram.available() / kSharesOfBudget / (2 * chunk_bytes_ + library_bytes_);
  lanes_ = std::clamp<size_t>(affordable, 1, host.threads);
  // Small chunks take less time than waking a thread.
  if (lanes_ > 1) slots_ = lanes_ * std::clamp<size_t>(kMiB / 4 / chunk_bytes_, 1, kMostForLane);
}

size_t ChunkCompressor::workspace_bytes() const {
  if (chunk_bytes_ == 0) return 0;
  // The first mebibyte of the library fits in the program's own allowance.
  return lanes_ * chunk_bytes_ + slots_ * io::packed_bound(chunk_bytes_) + left_over(lanes_ * library_bytes_, kMiB);
}

Bytes ChunkCompressor::slot(size_t index) const {
  const size_t room = io::packed_bound(chunk_bytes_);
  return {memory_.get() + lanes_ * chunk_bytes_ + index * room, room};
}

bool ChunkCompressor::take(const PlacedVariable& variable, const Box& box, ConstBytes values, const Store& store) {
  const Shape& chunk = variable.chunk;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const Range range = box[axis];
    if (range.first % chunk[axis] != 0 || (range.end() % chunk[axis] != 0 && range.end() != variable.shape[axis]))
      return false;
  }
  const size_t bytes = lanes_ * chunk_bytes_ + slots_ * io::packed_bound(chunk_bytes_);
  if (!memory_) memory_ = std::make_unique_for_overwrite<std::byte[]>(bytes);  // NOLINT(modernize-avoid-c-arrays)
  for_each_cell(box, chunk, [&](const Box& part) {
    Box place = part;
    for (size_t axis = 0; axis < box.size(); ++axis) place[axis].count = chunk[axis];
    const Bytes whole = slot(waiting_.size()).first(variable.chunk_bytes());
    // A chunk at the edge is stored at its full size.
    if (place != part) std::ranges::fill(whole, std::byte{});
    copy_overlap(values.data(), box, whole.data(), place, size_of(variable.type));
    if (!variable.compression) return store(place, whole);
    waiting_.push_back({&variable, std::move(place), &store});
    if (waiting_.size() == slots_) flush();
  });
  return true;
}

void ChunkCompressor::flush() {
  if (waiting_.empty()) return;
  const std::vector<Waiting> waiting = std::exchange(waiting_, {});
  std::vector<ConstBytes> stored(waiting.size());
  const Bytes spares(memory_.get(), lanes_ * chunk_bytes_);
  io::for_each_in_lanes(std::ssize(waiting), spares, chunk_bytes_, [&](int64_t index, Bytes spare) {
    const PlacedVariable& variable = *waiting[index].variable;
    const Bytes room = slot(index);
    const Bytes plain = spare.first(variable.chunk_bytes());
    const size_t element_bytes = size_of(variable.type);
    io::shuffle_bytes(room.first(plain.size()), plain, variable.compression.shuffles ? element_bytes : 1);
    stored[index] = room.first(io::pack(variable.compression, plain, room, element_bytes));
  });
  for (size_t index = 0; index < stored.size(); ++index) (*waiting[index].store)(waiting[index].place, stored[index]);
}

}  // namespace spillway::formats
