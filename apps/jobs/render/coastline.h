#pragma once

#include <functional>
#include <vector>

#include "apps/jobs/render/globe.h"

namespace spillway::jobs {

inline constexpr const char* kCoastlineCredit = "Coastlines: Natural Earth";

/// Natural Earth's shores at 1:50 million, which are built into the library. No line crosses the date line.
void for_each_coastline(const std::function<void(const std::vector<LonLat>&)>& visitor);

}  // namespace spillway::jobs
