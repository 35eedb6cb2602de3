#pragma once

#include "apps/models/weather/cases/weather_case.h"

namespace spillway::models {

inline std::vector<std::string> storm_options() {
  return {"domain",   "sounding", "bubble", "tracer", "closure", "microphysics",
          "coriolis", "sponge",   "init",   "time",   "member"};
}

/// Moist air from a file, with no case to supply what that leaves open.
Experiment continue_storm(const CaseSettings& settings, const std::shared_ptr<StoredFrame>& frame, memory::Host& host);

}  // namespace spillway::models
