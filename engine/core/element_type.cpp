#include "engine/core/element_type.h"

#include <array>
#include <cmath>
#include <limits>

namespace spillway {
namespace {

template <class T>
T load(const std::byte* stored, size_t index) {
  T value;
  std::memcpy(&value, stored + index * sizeof value, sizeof value);
  return value;
}

}  // namespace

std::string_view name_of(ElementType type) {
  constexpr std::array kNames{"uint8",  "int8",  "uint16",  "int16",    "uint32",  "int32",
                              "uint64", "int64", "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<size_t>(type)];
}

void to_doubles(ElementType type, const std::byte* stored, size_t count, double* out) {
  visit_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<double>(load<T>(stored, i));
  });
}

size_t first_non_finite(ElementType type, const std::byte* stored, size_t count) {
  if (!is_floating(type)) return count;
  return visit_type(type, [&]<class T>(T) {
    const auto bad = [&](size_t i) {
      return !(std::abs(static_cast<float>(load<T>(stored, i))) <= std::numeric_limits<float>::max());
    };
    int any = 0;  // A loop without an early exit vectorises.
    for (size_t i = 0; i < count; ++i) any |= static_cast<int>(bad(i));
    size_t first = any != 0 ? 0 : count;
    while (first < count && !bad(first)) ++first;
    return first;
  });
}

}  // namespace spillway
