#include "datasets/labels/stored_array.h"

#include <array>
#include <cstring>

namespace spillway::labels {

void widen_in_place(Bytes numbers, size_t count, ElementType from, ElementType to,
                    const std::function<void(std::span<double>)>& adjust) {
  std::array<double, 1024> values{};
  // From the end, so that nothing is overwritten before it is read.
  for (size_t end = count; end > 0;) {
    const std::span piece = std::span(values).first(std::min(values.size(), end));
    end -= piece.size();
    to_doubles(from, &numbers[end * size_of(from)], piece.size(), piece.data());
    if (adjust) adjust(piece);
    if (to == ElementType::f64) {
      std::memcpy(&numbers[end * sizeof(double)], piece.data(), piece.size_bytes());
    } else {
      std::ranges::copy(piece, reinterpret_cast<float*>(numbers.data()) + end);
    }
  }
}

}  // namespace spillway::labels
