#pragma once

#include <cstdint>

namespace spillway::models {

/// Equal cells along one axis, in metres.
struct Direction {
  int64_t cells = 1;
  double spacing = 1;
  double first_edge = 0;

  double centre(int64_t cell) const { return first_edge + (static_cast<double>(cell) + 0.5) * spacing; }
  double length() const { return static_cast<double>(cells) * spacing; }
  double middle() const { return first_edge + length() / 2; }
  /// The distance of a cell from that, which is exactly mirrored on the other side.
  double from_middle(int64_t cell) const { return static_cast<double>(2 * cell + 1 - cells) / 2 * spacing; }
};

}  // namespace spillway::models
