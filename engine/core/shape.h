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

/// Part `number` of `total` things in `parts` parts. The first parts take what is left over.
inline Range even_part(int64_t total, int64_t parts, int64_t number) {
  const int64_t least = total / parts;
  const int64_t with_one_more = total % parts;
  return {number * least + std::min(number, with_one_more), number < with_one_more ? least + 1 : least};
}

/// Which of those parts holds thing number `index`.
inline int64_t even_part_of(int64_t total, int64_t parts, int64_t index) {
  const int64_t least = total / parts;
  const int64_t with_one_more = total % parts;
  return index < with_one_more * (least + 1) ? index / (least + 1) : (index - with_one_more) / least;
}

}  // namespace spillway
