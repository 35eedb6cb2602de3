#pragma once

#include "datasets/formats/array_reader.h"
#include "engine/memory/file.h"

namespace spillway {

/// The signature may follow a user block, as in MATLAB's files.
bool looks_like_hdf5(const File& file);

/// `file` was opened by its path, which is its label.
std::unique_ptr<ArrayFile> open_hdf5(std::shared_ptr<File> file);

}  // namespace spillway
