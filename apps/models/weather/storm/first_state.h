#pragma once

#include "apps/models/weather/storm/setup.h"

namespace spillway::models::storm {

/// The variables of the state for some levels at one y, as `Scheme::initialize` gives them.
void make_first_state(const Setup& setup, int64_t y, Range levels, std::span<double> values);

}  // namespace spillway::models::storm
