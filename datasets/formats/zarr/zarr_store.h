// Zarr 2 and 3, in a folder. Consolidated metadata may be out of date, so only the arrays' own are read.
#pragma once

#include <filesystem>
#include <functional>

#include "datasets/labels/variables.h"

namespace spillway::formats {

/// Whether it is the folder of a Zarr group or array.
bool is_zarr(const std::filesystem::path& path);

/// Its variables as they are stored. A store that is one array has it under the empty name.
std::shared_ptr<labels::VariableFile> open_zarr_variables(const std::string& path, sys::Traffic& traffic);

/// `path` is any folder. Throws `InputError` unless it is a store.
std::unique_ptr<labels::ArrayFile> open_zarr(const std::string& path, memory::Host& host, io::Wholes wholes);

/// Names the files of an array and of its coordinates, or without a name those of all arrays, always in one order.
void for_each_zarr_file(const std::string& path, const std::string& array,
                        const std::function<void(const std::string&)>& visit);

}  // namespace spillway::formats
