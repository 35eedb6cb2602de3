#include "datasets/io/array_reader.h"

#include <algorithm>

#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::io {

ArrayReader::ArrayReader(ArrayInfo info, ReadCosts costs) : info_(std::move(info)), costs_(costs) {
  require_possible_shape(info_);
}

ConstBytes ArrayReader::read_within(Range rows, Bytes room, Bytes workspace) {
  const Bytes out = room.first(rows.count * info_.row_bytes());
  read(rows, out, workspace);
  return out;
}

size_t ArrayReader::room_to_read(int64_t rows) const {
  return round_up(rows * info_.row_bytes(), kPageBytes) + kPageBytes;
}

void require_possible_shape(const ArrayInfo& info) {
  constexpr size_t kMostAxes = 64;  // As NumPy has.
  if (info.shape.size() > kMostAxes)
    refuse_damaged(info.label, fmt::format("it claims {} axes, where {} are the most", info.shape.size(), kMostAxes));
  auto bytes = static_cast<double>(size_of(info.type));
  for (const int64_t length : info.shape) bytes *= length < 0 ? 0x1p62 : std::max(1.0, static_cast<double>(length));
  if (bytes >= 0x1p62) refuse_damaged(info.label, "it claims the shape " + format_shape(info.shape));
}

void require_known_version(const std::string& label, double version, int newest) {
  if (version <= newest) return;
  refuse("{} has format version {}, and this Spillway reads up to {}; update Spillway", label, version, newest);
}

void swap_bytes(Bytes numbers, size_t element_bytes) {
  const auto turn = [&]<class Word>(Word word, auto reversed) {
    for (size_t at = 0; at < numbers.size(); at += sizeof word) {
      std::memcpy(&word, &numbers[at], sizeof word);
      word = reversed(word);
      std::memcpy(&numbers[at], &word, sizeof word);
    }
  };
  if (element_bytes == 2) turn(uint16_t{}, [](uint16_t word) { return __builtin_bswap16(word); });
  if (element_bytes == 4) turn(uint32_t{}, [](uint32_t word) { return __builtin_bswap32(word); });
  if (element_bytes == 8) turn(uint64_t{}, [](uint64_t word) { return __builtin_bswap64(word); });
}

void refuse_elements(const std::string& label, const std::string& what) {
  refuse("{} holds {}; save it as an array of integers or floats", label, what);
}

void refuse_damaged(const std::string& label, const std::string& symptom) {
  refuse("{} is damaged: {}; copy, download or save it again", label, symptom);
}

}  // namespace spillway::io
