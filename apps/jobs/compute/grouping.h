// Groups of places along an axis, with the labels of their results. Everything here throws `InputError`.
#pragma once

#include "apps/jobs/compute/arguments.h"
#include "engine/expression/groups.h"

namespace spillway::jobs {

struct Grouping {
  size_t axis;
  expression::GroupsPtr groups;
  labels::Coordinate names;  ///< One for each group.
};

/// Collects the group of each place in turn, as runs.
class GroupLister {
 public:
  /// A group is any number, or -1 for none.
  void add(int64_t group);
  std::vector<expression::Groups::Run>& runs() { return runs_; }

 private:
  std::vector<expression::Groups::Run> runs_;
  int64_t places_ = 0;
};

/// Runs and groups are listed outside the budget.
inline constexpr int64_t kMostGroupRuns = 250'000;

/// The coordinate of dates along an axis.
const labels::Coordinate& dates_along(const Labelled& array, size_t axis);

/// By a part of the dates, as in "time.month", or by the values of a coordinate.
Grouping group_by(const Labelled& array, const std::string& key);

/// By periods of a frequency such as "YS", with the settings "closed" and "label".
Grouping group_periods(const Labelled& array, size_t axis, const std::string& frequency, const Arguments& settings);

}  // namespace spillway::jobs
