#pragma once

#include "apps/models/weather/storm/sounding.h"
#include "engine/memory/host.h"

namespace spillway::models::storm {

/// Reads the input_sounding of WRF and CM1, and interpolates it linearly to the levels. Throws `InputError`.
Sounding read_input_sounding(const std::string& path, const Direction& z, memory::Host& host);

}  // namespace spillway::models::storm
