#pragma once

#include "apps/models/weather/atmosphere/atmosphere.h"
#include "apps/models/weather/stored_frame.h"

namespace spillway::models::air {

/// Continues from a frame of a file that a dry atmosphere wrote; from the latest if `time` is empty.
Setup read_restart(const std::shared_ptr<StoredFrame>& frame, const std::string& time);

}  // namespace spillway::models::air
