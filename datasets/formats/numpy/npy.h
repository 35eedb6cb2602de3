#pragma once

#include "datasets/io/byte_source.h"
#include "datasets/io/zip.h"
#include "datasets/labels/stored_array.h"

namespace spillway::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

std::shared_ptr<labels::StoredArray> open_npy(const std::string& label, std::unique_ptr<io::ByteSource> source);

/// What precedes the numbers of an array in C order.
std::string npy_header(const Shape& shape, ElementType type, bool is_boolean = false);

/// It has no names unless some members are npy files.
std::unique_ptr<labels::ArrayFile> open_npz(io::ZipArchive archive, memory::Host& host);

}  // namespace spillway::formats
