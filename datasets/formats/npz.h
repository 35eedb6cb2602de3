#pragma once

#include "datasets/formats/array_reader.h"
#include "engine/memory/file.h"

namespace spillway {

std::unique_ptr<ArrayFile> open_npz(std::shared_ptr<File> file);

}  // namespace spillway
