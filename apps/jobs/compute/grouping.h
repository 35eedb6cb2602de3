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
  expression::GroupsPtr groups(int64_t count);

 private:
  void end_run();

  expression::GroupList list_;
  expression::Groups::Run run_{{}, -1};
};

/// Groups are listed outside the budget, and so are the runs of those that a quantile sorts.
inline constexpr int64_t kMostGroups = 250'000;

/// The coordinate of dates that `word` names, or that lies along that axis.
const labels::Coordinate& dates_named(const Labelled& array, const std::string& word);

/// The numbers of a part of the dates, as in "time.month".
labels::Coordinate date_part(const Labelled& array, const std::string& key);

/// By a part of the dates, as in "time.month", or by the values of a coordinate.
Grouping group_by(const Labelled& array, const std::string& key);

/// By periods of a frequency such as "YS", with the settings "closed" and "label".
Grouping group_periods(const labels::Coordinate& dates, const std::string& frequency, const Arguments& settings);

}  // namespace spillway::jobs
