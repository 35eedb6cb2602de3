// Nodes that work along one axis of an array. Shapes must have been checked by the caller.
#pragma once

#include "engine/expression/groups.h"
#include "engine/expression/operations.h"

namespace spillway::expression {

/// Moves one axis to another place.
NodePtr with_axis_moved(const NodePtr& base, size_t from, size_t to);

/// Any number of statistics of the same groups, which take the place of their axis.
class GroupStatistics {
 public:
  virtual ~GroupStatistics() = default;
  virtual NodePtr node(const Statistic& statistic, ElementType type) = 0;
};

/// For all kinds of statistic but quantiles, in one pass. The groups do not overlap.
std::shared_ptr<GroupStatistics> folded_groups(const NodePtr& input, size_t axis, GroupsPtr groups);

/// For quantiles, which are exact.
std::shared_ptr<GroupStatistics> ranked_groups(const NodePtr& input, size_t axis, GroupsPtr groups);

/// A statistic of `windows` other than a quantile. It is computed a box at a time, and each input is evaluated once
/// if the boxes come in order.
NodePtr rolling_node(const NodePtr& input, size_t axis, GroupsPtr windows, const Statistic& statistic,
                     ElementType type);

/// `type` is float, double or an integer of 64 bits.
NodePtr cumulative_sum_node(const NodePtr& input, size_t axis, bool skips_nan, ElementType type);

/// One after another along `axis`. `type` holds all their values.
NodePtr joined_node(std::vector<NodePtr> parts, size_t axis, ElementType type);

/// Makes one axis of the last `count`.
NodePtr flattened_node(NodePtr base, size_t count);

/// One term of a weighted sum. A place of -1 leaves it out.
struct Tap {
  double place = -1;
  double weight = 0;
};

/// Each place along `axis` is the sum of `taps_each` weighted places of the input, or NaN if it has none.
NodePtr weighed_node(NodePtr input, size_t axis, std::vector<Tap> taps, int64_t taps_each, ElementType type);

}  // namespace spillway::expression
