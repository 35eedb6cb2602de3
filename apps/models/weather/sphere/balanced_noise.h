#pragma once

#include "apps/models/weather/perturbation.h"
#include "apps/models/weather/sphere/shallow_water.h"
#include "engine/memory/budget.h"

namespace spillway::models::sphere {

/// Adds smooth random heights to a first state, with the winds that balance them. They do not depend on its grid.
void add_balanced_noise(Setup& setup, const Perturbation& perturbation, memory::Budget& ram);

}  // namespace spillway::models::sphere
