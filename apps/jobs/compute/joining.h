// Makes one array of several. Everything here throws `InputError`.
#pragma once

#include "apps/jobs/compute/labelled.h"

namespace spillway::jobs {

/// The arrays are matched as operands are. Single values of a coordinate called `name` become the new axis's.
Labelled stack_on_new_axis(std::vector<Labelled> arrays, const std::string& name, size_t place);

/// Along an axis of the first.
Labelled concatenate(std::vector<Labelled> arrays, size_t axis);

}  // namespace spillway::jobs
