// HDF5's usual filters, undone without the library so that chunks can be decoded in parallel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/io/codecs.h"

namespace spillway::formats::hdf5 {

/// Gives the library LZF, Blosc and zstd, which it needs behind a virtual data set or another filter.
void register_filters();

bool can_undo(int filter);
/// Empty unless it is one of the kinds of compression that can be undone here.
std::string codec_name(int filter);

struct StoredChunk {
  Bytes buffer;  ///< Starts with the chunk's bytes.
  size_t bytes;
  uint32_t skipped;  ///< Bit i is set if filter i was not applied.
};

/// Returns the decoded bytes, in the chunk's buffer or in `spare`, which is as long; or nothing if they are corrupt.
std::optional<Bytes> undo_filters(const std::vector<int>& filters, StoredChunk chunk, Bytes spare,
                                  size_t element_bytes);

struct Filter {
  int id;
  std::vector<unsigned> parameters;
};

/// What a data set declares whose chunks are packed so, apart from their shuffling.
Filter filter_for(const io::Compression& compression, size_t element_bytes, size_t chunk_bytes);

}  // namespace spillway::formats::hdf5
