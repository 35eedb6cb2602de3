#pragma once

#include <functional>

#include "engine/assimilation/network.h"
#include "engine/core/stop.h"

namespace spillway::jobs {

/// Finds the cells of a curvilinear grid that the observations of one field lie in, and gives them their first two
/// positions. Those in no cell keep the NaN that they come with. `place_of` takes a row and a column.
void locate_in_curved_cells(std::span<assimilation::Observation> observations, size_t field, int64_t rows,
                            int64_t columns, const std::function<assimilation::Place(int64_t, int64_t)>& place_of,
                            const StopFlag& stop);

}  // namespace spillway::jobs
