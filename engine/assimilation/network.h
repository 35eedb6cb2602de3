#pragma once

#include <array>
#include <vector>

#include "engine/assimilation/localization.h"
#include "engine/core/shape.h"

namespace spillway::assimilation {

/// A state is interpolated along at most so many axes: two across, the levels and the times.
inline constexpr size_t kMostInterpolatedAxes = 4;

struct Observation {
  Place place;
  double value;
  double sd;  ///< The standard deviation of its error.
  /// Where it lies along each of its field's interpolated axes, counted in grid points. After the last comes the first.
  std::array<double, kMostInterpolatedAxes> position;
  size_t field;
};

/// A node of a tree that is laid out parents first. Its numbers are doubles, as are all that steer a kernel.
struct TreeNode {
  Region region;
  double descendants;  ///< So many of the nodes that follow are below it.
  double first;        ///< Of a leaf's observations.
  double count;        ///< Zero unless it is a leaf.
};

/// The observations of one analysis in the order of a k-d tree, so that those near a place are found in a time that
/// does not depend on how many others there are.
class Network {
 public:
  /// What it and an analysis hold on the host for each observation.
  static constexpr size_t kBytesEach = 192;

  Network(std::vector<Observation> observations, const Localization& localization);

  const Localization& localization() const { return localization_; }
  int64_t size() const { return std::ssize(observations_); }
  const Observation& operator[](int64_t number) const { return observations_[number]; }

  /// The part of the tree that may reach into a region.
  struct Neighbourhood {
    std::vector<TreeNode> tree;         ///< Its leaves count in `observations`.
    std::vector<int64_t> observations;  ///< Their numbers, in rising order.
  };
  Neighbourhood near(const Region& region) const;

 private:
  void grow(Range part);
  void gather(size_t node, const Region& region, Neighbourhood& found) const;

  std::vector<Observation> observations_;
  Localization localization_;
  std::vector<TreeNode> tree_;
};

}  // namespace spillway::assimilation
