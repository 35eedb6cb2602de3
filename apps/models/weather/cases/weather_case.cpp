#include "apps/models/weather/cases/weather_case.h"

#include <fmt/ranges.h>

#include "engine/core/refusal.h"

namespace spillway::models {

std::map<std::string, bool> CaseSettings::given() const {
  return {{"resolution", resolution.has_value()},
          {"symmetry", symmetry.has_value()},
          {"wind", wind.has_value()},
          {"background", background.has_value()},
          {"tilt", tilt.has_value()},
          {"bump", bump.has_value()},
          {"boundary", boundary.has_value()},
          {"domain", !domain.empty()},
          {"sounding", !sounding.empty()},
          {"bubble", bubbles.has_value()},
          {"tracer", !tracers.empty()},
          {"closure", closure.has_value()},
          {"microphysics", rains.has_value()},
          {"coriolis", coriolis.has_value()},
          {"sponge", sponge.has_value()},
          {"init", !init.empty()},
          {"time", !time.empty()},
          {"level", level.has_value()},
          {"member", member.has_value()},
          {"verify", !verify.empty()}};
}

void CaseSettings::require_grid_of(const StoredFrame& frame) const {
  const Shape size =
      frame.is_3d ? Shape{frame.x.cells, frame.y.cells, frame.z.cells} : Shape{frame.x.cells, frame.z.cells};
  if (grid_or(size) != size || !domain.empty()) {
    refuse("{} has the grid {}, which is kept; leave out {}", frame.path(), fmt::join(size, "x"),
           mention(domain.empty() ? "grid" : "domain"));
  }
}

}  // namespace spillway::models
