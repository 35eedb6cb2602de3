// NetCDF and HDF5 files as wholes.
#pragma once

#include "datasets/catalog/array_target.h"
#include "datasets/formats/hdf5/library_writer.h"

namespace spillway::catalog {

bool is_library_file(const std::string& path, sys::Traffic& traffic);

/// Empty, and without a `file`, for any other format.
formats::Inventory take_inventory(const std::string& path, memory::Host& host);

/// Whether the file is in the target's format, and keeps none of its values in other files.
bool can_copy_bytes(const std::string& path, const ArrayTarget& target, sys::Traffic& traffic);

/// Copies such a file byte for byte, but for these attributes of the file itself.
void copy_file(const std::string& path, const ArrayTarget& target, const labels::Attributes& changed,
               memory::Host& host);

}  // namespace spillway::catalog
