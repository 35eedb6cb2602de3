#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

struct Selection {
  std::vector<std::string> entries;  ///< Such as "level=500", "lat=30:60" and "time=2020-01".
  bool nearest = false;              ///< A single value takes the closest place.
};

/// Applies each entry to each array that has its coordinate. Both ends of a range are included, a date stands for all
/// of its year, month or day, and a value that matches one place drops the axis. Throws `InputError`.
void select_by_coordinates(const Selection& selection, std::map<std::string, Labelled>& arrays);

/// Keeps the places that each of `texts` means, in that order.
Labelled select_each(const Labelled& array, const std::string& name, const std::vector<std::string>& texts,
                     bool nearest);

}  // namespace spillway::jobs
