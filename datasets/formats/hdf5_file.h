#pragma once

#include "datasets/formats/stored_array.h"
#include "engine/memory/file.h"

namespace spillway {

/// The signature may follow a user block, as in MATLAB's files.
bool looks_like_hdf5(const File& file);

/// Whether an HDF5 file, or that array of it, has NetCDF's packing and missing values.
bool follows_netcdf(const std::string& path, const std::string& array);

/// `file` was opened by its path, which is its label.
std::unique_ptr<ArrayFile> open_hdf5(std::shared_ptr<File> file);

}  // namespace spillway
