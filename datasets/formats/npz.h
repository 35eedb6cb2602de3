#pragma once

#include "datasets/formats/byte_source.h"
#include "datasets/formats/stored_array.h"
#include "engine/memory/file.h"

namespace spillway {

std::unique_ptr<ArrayFile> open_npz(std::shared_ptr<File> file);

/// The files in any ZIP archive, without hidden ones.
std::vector<std::string> zip_members(const std::shared_ptr<File>& file);
std::unique_ptr<ByteSource> zip_member_bytes(const std::shared_ptr<File>& file, const std::string& member);

}  // namespace spillway
