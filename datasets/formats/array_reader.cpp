#include "datasets/formats/array_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/core/error.h"

namespace spillway {

ArrayReader::ArrayReader(ArrayInfo info, ReadCosts costs) : info_(std::move(info)), costs_(costs) {
  require_possible_shape(info_);
}

void require_possible_shape(const ArrayInfo& info) {
  auto bytes = static_cast<double>(size_of(info.type));
  for (const int64_t length : info.shape) bytes *= length < 0 ? 0x1p62 : std::max(1.0, static_cast<double>(length));
  if (bytes >= 0x1p62) refuse_damaged(info.label, "it claims the shape " + format_shape(info.shape));
}

void require_known_version(const std::string& label, double version, int newest) {
  if (version <= newest) return;
  throw InputError(fmt::format("{} has format version {}, and this Spillway reads up to {}; update Spillway", label,
                               version, newest));
}

void swap_bytes(Bytes numbers, size_t element_bytes) {
  if (element_bytes == 1) return;
  for (size_t at = 0; at < numbers.size(); at += element_bytes)
    std::reverse(&numbers[at], &numbers[at] + element_bytes);
}

void refuse_elements(const std::string& label, const std::string& what) {
  throw InputError(fmt::format("{} holds {}; save it as an array of integers or floats", label, what));
}

void refuse_damaged(const std::string& label, const std::string& symptom) {
  throw InputError(fmt::format("{} is damaged: {}; copy, download or save it again", label, symptom));
}

}  // namespace spillway
