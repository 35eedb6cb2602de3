#pragma once

#include "apps/jobs/render/section.h"

namespace spillway::jobs {

struct Captions {
  std::string title;  ///< "Geopotential at 500 hPa"
  std::string time;   ///< "2017-01-01 12:00 UTC", or "July, quantile 0.9"
  std::string units;
};

/// `name` is the array's own, for one that has no long or standard name.
Captions captions_of(const Section& section, const std::string& name, int64_t frame);

}  // namespace spillway::jobs
