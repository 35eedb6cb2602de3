#pragma once

#include "datasets/io/read_options.h"
#include "datasets/labels/stored_array.h"
#include "engine/system/file.h"

namespace spillway::formats {

/// The variables of a NetCDF 3 or 4 file, decoded and with their coordinates. Messages call the file `label`.
std::unique_ptr<labels::ArrayFile> open_netcdf(const std::shared_ptr<sys::File>& file, const std::string& label,
                                               memory::Host& host, io::Wholes wholes);

}  // namespace spillway::formats
