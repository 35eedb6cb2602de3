#pragma once

#include "apps/jobs/simulate/timeline.h"
#include "engine/grid/stepper.h"

namespace spillway::jobs {

/// The state stopped being finite.
class BlewUp : public Error {
 public:
  using Error::Error;
};

/// Where and when it did, and what would help.
std::string describe_blow_up(const grid::BlowUp& blow_up, const models::ModelFacts& facts, const Timeline& timeline);

}  // namespace spillway::jobs
