#pragma once

#include "apps/models/weather/atmosphere/atmosphere.h"
#include "engine/memory/host.h"

namespace spillway::models::air {

struct Restart {
  Setup setup;
  ElementType type;
  std::vector<std::string> remarks;  ///< All that was converted, assumed or left out, for the user.
  std::vector<std::string> unused_variables;
};

/// Continues from a frame of a file that an atmosphere wrote; from the latest if `time` is empty. Throws
/// `InputError` for a grid that the model would have to move.
Restart read_restart(const std::string& path, const std::string& time, memory::Host& host);

}  // namespace spillway::models::air
