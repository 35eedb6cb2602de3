#pragma once

#include "engine/expression/groups.h"
#include "engine/expression/piece.h"
#include "engine/expression/reduction_kernels.h"

namespace spillway::expression {

/// What is known so far of some consecutive groups along the first axis, in some columns.
class GroupStates {
 public:
  /// Statistics of the same family share their states.
  enum class Family : uint8_t { sums, moments, extremes, places };

  static Family family_of(const Statistic& statistic);
  /// The doubles that it keeps for each column of a group.
  static int64_t fields_of(Family family);

  /// `box` has the groups along its first axis.
  GroupStates(schedule::TaskQueue& queue, GroupsPtr groups, Box box, Family family);

  /// Adds what `values` has of the runs with these numbers, which are all of its groups. Places must come in order.
  void add(const Piece& values, Range runs);
  /// `out` has its box, in double.
  void finish(const Statistic& statistic, Piece& out) const;

 private:
  schedule::TaskQueue& queue_;
  GroupsPtr groups_;
  Range own_;
  int64_t columns_;
  Family family_;
  schedule::Tile states_;
  bool is_written_ = false;
};

}  // namespace spillway::expression
