#pragma once

#include "datasets/formats/hdf5_library.h"
#include "datasets/formats/stored_array.h"
#include "engine/memory/file.h"

namespace spillway::hdf5 {

/// Another file, from which some rows of a virtual data set come.
struct VirtualSource {
  std::string path;
  FileStamp stamp;
  Range rows;
};

/// An open data set, and what reading it needs to know.
struct Dataset {
  Handle id;
  Handle memory_type;  ///< What the library is asked for.
  ArrayInfo info;
  bool big_endian = false;
  Shape chunk;  ///< Empty unless it is chunked.
  std::vector<int> filters;
  std::string filter_names;
  bool decode_here = false;    ///< Raw chunks can be understood without the library.
  std::shared_ptr<File> file;  ///< The one that holds it, which a link may have led to.
  std::vector<VirtualSource> sources;
};

/// Reads through the library, except that chunks with the usual filters are decoded in parallel, outside its lock.
std::shared_ptr<StoredArray> read_with_library(Dataset dataset);

}  // namespace spillway::hdf5
