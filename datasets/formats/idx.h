// The format of MNIST's files.
#pragma once

#include "datasets/formats/array_reader.h"
#include "datasets/formats/byte_source.h"

namespace spillway {

bool looks_like_idx(std::string_view start);

std::shared_ptr<ArrayReader> open_idx(const std::string& label, std::unique_ptr<ByteSource> source);

}  // namespace spillway
