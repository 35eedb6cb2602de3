#pragma once

#include <array>
#include <memory>

#include "apps/models/weather/sphere/global_field.h"

namespace spillway::models::sphere {

/// Eastward, and then northward.
using Winds = std::array<std::shared_ptr<GlobalField>, 2>;

/// The winds that balance a height. Towards the equator, where there is no such balance, they fade out. Their poles are
/// left for `GlobalField::close_poles`.
Winds geostrophic_winds(const GlobalField& height, memory::Budget& ram);

}  // namespace spillway::models::sphere
