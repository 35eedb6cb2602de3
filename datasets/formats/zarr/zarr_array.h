#pragma once

#include <chrono>

#include "datasets/formats/zarr/zarr_layout.h"
#include "engine/system/file.h"

namespace spillway::formats::zarr {

/// An array's folder, as it was found.
struct ArrayFolder {
  Layout layout;
  std::string label;
  std::filesystem::path path;
  std::filesystem::path document;  ///< Its zarr.json or .zarray.
  sys::FileStamp stamp;            ///< Of that.
  std::chrono::system_clock::time_point opened = std::chrono::system_clock::now();
};

/// Its numbers as they are stored. Chunks are decoded in parallel.
std::shared_ptr<labels::StoredArray> open_numbers(const std::shared_ptr<const ArrayFolder>& folder,
                                                  sys::Traffic& traffic);

std::vector<std::string> read_all_texts(const std::shared_ptr<const ArrayFolder>& folder, sys::Traffic& traffic);

}  // namespace spillway::formats::zarr
