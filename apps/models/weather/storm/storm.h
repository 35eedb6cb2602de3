// A moist, compressible atmosphere for thunderstorms. It is periodic at the sides, with free-slip walls above and
// below.
#pragma once

#include <memory>

#include "apps/models/weather/model.h"
#include "apps/models/weather/storm/setup.h"

namespace spillway::models::storm {

std::unique_ptr<Model> make_storm(Setup setup, ElementType type);

}  // namespace spillway::models::storm
