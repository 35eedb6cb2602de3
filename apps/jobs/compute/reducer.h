#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// Makes statistics, sharing one pass among those over the same axes of the same array.
class Reducer {
 public:
  Labelled reduce(const Labelled& array, const std::vector<bool>& reduced, const expression::Statistic& statistic,
                  bool keeps_axes);

  /// Weighted by the areas of the cells, and skipping NaN. They throw `InputError`.
  Labelled area_mean(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes);
  Labelled area_spread(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes);

 private:
  expression::NodePtr statistic_of(const expression::NodePtr& node, const std::vector<bool>& reduced,
                                   const expression::Statistic& statistic, ElementType type);

  std::map<std::pair<expression::NodePtr, std::vector<bool>>, std::shared_ptr<expression::Reduction>> reductions_;
};

}  // namespace spillway::jobs
