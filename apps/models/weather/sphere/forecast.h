#pragma once

#include "apps/models/weather/sphere/analysis.h"
#include "apps/models/weather/sphere/shallow_water.h"

namespace spillway::models::sphere {

struct ForecastStart {
  Setup setup;
  std::shared_ptr<const GlobalField> height;
  Snapshot snapshot;   ///< Of the height.
  std::string source;  ///< What was taken from where, for the user.
};

/// Takes the height of the level for the depth of the layer. `time` is an index or a date; the first if empty.
ForecastStart start_forecast(const Analysis& analysis, const std::string& time, int64_t latitudes, memory::Budget& ram);

}  // namespace spillway::models::sphere
