#pragma once

#include "apps/jobs/compute/labelled.h"
#include "engine/expression/series.h"

namespace spillway::jobs {

/// Makes statistics, sharing one pass among those over the same axes of the same array.
class Reducer {
 public:
  Labelled reduce(const Labelled& array, const std::vector<bool>& reduced, const expression::Statistic& statistic,
                  bool keeps_axes);

  /// Weighted by the areas of the cells, and skipping NaN. They throw `InputError`.
  Labelled area_mean(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes);
  Labelled area_spread(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes);

  /// Groups of the same array and axis that have the same `key` must be the same.
  expression::NodePtr statistic_of_groups(const Labelled& array, size_t axis, expression::GroupsPtr groups,
                                          const std::string& key, const expression::Statistic& statistic);

 private:
  /// For the statistics that only groups have. The reduced axes become one, and that is one group.
  expression::NodePtr statistic_of_series(const Labelled& array, const std::vector<bool>& reduced,
                                          const expression::Statistic& statistic);
  expression::NodePtr statistic_of(const expression::NodePtr& node, const std::vector<bool>& reduced,
                                   const expression::Statistic& statistic, ElementType type);

  std::map<std::pair<expression::NodePtr, std::vector<bool>>, std::shared_ptr<expression::Reduction>> reductions_;
  std::map<std::pair<expression::NodePtr, std::vector<bool>>, expression::NodePtr> flattened_;
  std::map<std::tuple<expression::NodePtr, size_t, std::string, bool>, std::shared_ptr<expression::GroupStatistics>>
      groupings_;
};

/// The labels of a statistic, whose node has lost the reduced axes unless it `keeps_axes`.
Labelled as_statistic(expression::NodePtr node, const Labelled& array, const std::vector<bool>& reduced,
                      const expression::Statistic& statistic, bool keeps_axes);

/// A coordinate as an array without labels, which broadcasts against one of the shape `whole`.
Labelled coordinate_array(labels::Coordinate coordinate, const Shape& whole);

}  // namespace spillway::jobs
