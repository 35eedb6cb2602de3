#include "apps/jobs/simulate/blow_up.h"

#include <fmt/format.h>

#include "datasets/labels/calendar.h"

namespace spillway::jobs {

std::string describe_blow_up(const grid::BlowUp& blow_up, const models::ModelFacts& facts, const Timeline& timeline) {
  const std::array indices{blow_up.column, blow_up.row, blow_up.plane};
  std::string place;
  for (const models::ModelFacts::Dimension& dimension : facts.dimensions) {
    place.insert(0, fmt::format("{} = {:g}{}, ", dimension.quantity.name,
                                dimension.centre(indices[static_cast<size_t>(dimension.axis)]),
                                dimension.quantity.units == "m" ? " m" : ""));
  }
  return fmt::format(
      "{} is no longer finite at {}at the time {} (step {}); shorten ``dt`` (now {:.4g}) or add ``viscosity``",
      facts.state_names.at(blow_up.variable), place, labels::describe_elapsed(timeline.time_after(blow_up.step)),
      blow_up.step, timeline.dt());
}

}  // namespace spillway::jobs
