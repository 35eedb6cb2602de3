// GRIB 1 and 2, through ecCodes.
#pragma once

#include "datasets/labels/variables.h"
#include "engine/system/file.h"

namespace spillway::formats {

inline constexpr std::string_view kGribFormat = "GRIB";

/// Its variables as cfgrib names them. `label` is what messages call it.
std::shared_ptr<labels::VariableFile> open_grib_variables(std::shared_ptr<sys::File> file, std::string label,
                                                          memory::Host& host);

}  // namespace spillway::formats
