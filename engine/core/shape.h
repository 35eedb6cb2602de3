#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace spillway {

/// Lengths of the axes of an array, slowest first.
using Shape = std::vector<int64_t>;

inline int64_t element_count(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

/// "(60000, 28, 28)"
inline std::string format_shape(const Shape& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "(" + text + ")";
}

/// A run of consecutive rows, columns or elements.
struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }

  auto operator<=>(const Range&) const = default;

  /// The part that `other` shares; its count is not positive if there is none.
  Range overlap(Range other) const {
    const int64_t begin = std::max(first, other.first);
    return {begin, std::min(end(), other.end()) - begin};
  }
};

}  // namespace spillway
