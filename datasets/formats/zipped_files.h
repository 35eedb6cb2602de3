#pragma once

#include "datasets/formats/stored_array.h"
#include "engine/memory/file.h"
#include "engine/memory/host.h"

namespace spillway {

using FileOpener = std::function<std::unique_ptr<ArrayFile>(const std::string& path)>;

/// The arrays of the NetCDF, HDF5 and CSV files in a ZIP archive, such as an ERA5 download. They are unpacked
/// into scratch.
std::unique_ptr<ArrayFile> open_zipped_files(std::shared_ptr<File> archive, Host& host, FileOpener open);

}  // namespace spillway
