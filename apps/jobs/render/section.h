#pragma once

#include <array>

#include "apps/models/weather/valid_times.h"

namespace spillway::jobs {

/// Means over rectangles of cells; NaN where all are missing.
struct Raster {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<double> values;  ///< The top row first.
};

/// The two dimensions of a variable that a picture shows, with one place chosen along each of the others.
class Section {
 public:
  struct Direction {
    size_t axis = 0;
    std::string name;
    std::string units;
    /// In the picture's order: from the left, or from the top. A long axis has fewer of them than it has cells.
    std::vector<double> coordinates;
    bool reversed = false;  ///< That is against the file's order.
  };

  /// `choices` are such as "z=5000,number=3". Throws `InputError`.
  Section(labels::StoredArray& array, const std::string& choices);

  const Direction& across() const { return directions_[0]; }
  const Direction& down() const { return directions_[1]; }
  /// "y = 5000 m"; empty if nothing had to be chosen.
  const std::string& place() const { return place_; }

  const models::ValidTimes& times() const { return times_; }

  size_t least_bytes_to_read() const;
  /// Reads one frame in pieces, within the budget, averaging it down to at most that size.
  Raster read(int64_t frame, int64_t most_width, int64_t most_height, memory::Host& host) const;

 private:
  void fix(size_t axis, const std::optional<std::string>& text);
  size_t least_wanted(const std::vector<size_t>& open) const;
  Direction direction(size_t axis, bool downwards) const;
  int64_t pixel_of(const Direction& direction, int64_t cell, int64_t pixels) const;
  void add_piece(const Box& box, std::span<const double> values, Raster& sums, std::vector<uint32_t>& counts) const;

  labels::StoredArray& array_;
  std::vector<labels::Coordinate> places_;  // For each axis.
  models::ValidTimes times_;
  Box box_;
  std::array<Direction, 2> directions_;
  std::string place_;
};

}  // namespace spillway::jobs
