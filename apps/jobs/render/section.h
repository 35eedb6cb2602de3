#pragma once

#include "apps/jobs/render/subset.h"

namespace spillway::jobs {

/// An axis of an array as a picture shows it: from the left, or from the top.
struct Direction {
  int64_t cells() const { return picks.size(); }
  /// The array's index for the cell with this number in the picture.
  int64_t index_of(int64_t cell) const { return picks[reversed ? cells() - 1 - cell : cell]; }
  /// How far along the axis a value lies, from 0 to 1, if all cells are drawn equally large.
  double share_of(double value) const;
  /// The opposite.
  double value_at(double share) const;

  size_t axis = 0;
  Picks picks;
  bool reversed = false;  ///< The picture goes through the picks backwards.
  /// For all of the axis. Angles are in degrees, dates in seconds since 1970, and texts count from 0.
  labels::Coordinate places;
  std::optional<labels::Calendar> calendar{};  ///< For dates.
  std::vector<std::string> names{};            ///< For texts, if they are few.
  /// The centres of the cells in the picture's order, with the outer edges before and after them. A long axis has fewer
  /// centres here than it has cells.
  std::vector<double> marks{};
};

/// The one or two axes of a subset that a picture shows. Frames follow each other along times and groups, and one
/// place is chosen along each other axis.
class Section {
 public:
  /// Throws `InputError`.
  explicit Section(Subset subset);

  const Subset& subset() const { return subset_; }
  bool is_line() const { return directions_.size() == 1; }
  const Direction& across() const { return directions_[0]; }
  const Direction& down() const { return directions_[1]; }
  bool draws(size_t axis) const;
  int64_t cells() const { return across().cells() * (is_line() ? 1 : down().cells()); }

  int64_t frames() const;
  /// An index for each of the array's axes. Along those that are drawn, it is the first pick.
  Shape position(int64_t frame) const;

 private:
  std::vector<size_t> choose_axes();
  void fix_least_wanted(std::vector<size_t>& open);
  Direction direction(size_t axis, bool downwards) const;

  Subset subset_;
  std::vector<Direction> directions_;
};

/// Whether the array is a simulation's, whose dates only count the time since its start and whose world is not the
/// Earth.
bool is_idealised(const labels::Labels& notes);

}  // namespace spillway::jobs
