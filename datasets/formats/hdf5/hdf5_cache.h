// HDF5's cache of metadata would grow to 32 MiB for a file with many chunks, and takes several times its size in
// memory.
#pragma once

#include <functional>

#include "datasets/formats/hdf5/hdf5_library.h"

namespace spillway::formats::hdf5 {

/// For the files that are opened with this list of properties.
void limit_metadata_cache(const Handle& access);

/// Calls `open`, which has NetCDF open a file, and limits that file's cache. Returns HDF5's identifier for the file,
/// which stays NetCDF's, or -1. The lock is held.
hid_t open_through_netcdf(const std::function<void()>& open);

}  // namespace spillway::formats::hdf5
