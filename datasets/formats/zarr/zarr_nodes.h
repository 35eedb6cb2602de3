#pragma once

#include <functional>

#include "datasets/io/json.h"
#include "engine/system/file.h"

namespace spillway::formats::zarr {

/// A group or an array.
struct Node {
  std::string name;  ///< Its path within the store, which is empty for the root.
  bool is_array = false;
  int version = 3;
  io::Json document;           ///< In version 2, what .zattrs holds has been added under "attributes".
  std::filesystem::path file;  ///< Of that document.
  sys::FileStamp stamp;        ///< Of that file, before it was read.
};

/// Empty unless the folder has the metadata of a node.
std::filesystem::path document_in(const std::filesystem::path& folder);

/// Each group comes before what it holds, in the order of their names. Throws `InputError`.
void for_each_node(const std::filesystem::path& store, const std::function<void(Node)>& visit);

/// In order, with hidden ones.
std::vector<std::string> entries_of(const std::filesystem::path& folder);

}  // namespace spillway::formats::zarr
