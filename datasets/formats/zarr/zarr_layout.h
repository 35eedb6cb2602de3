// How a Zarr array of either version lies in its folder.
#pragma once

#include "datasets/formats/zarr/zarr_codecs.h"
#include "datasets/labels/variables.h"

namespace spillway::formats::zarr {

/// Each shard has an index, with the offset and the length of each of its chunks in C order.
struct ShardEntry {
  static constexpr uint64_t kAbsent = UINT64_MAX;

  uint64_t offset = kAbsent;
  uint64_t bytes = kAbsent;
};

struct Layout {
  enum class Holds : uint8_t { numbers, truth_values, bytes, utf32, utf8, other };

  bool is_text() const { return holds == Holds::bytes || holds == Holds::utf32 || holds == Holds::utf8; }
  size_t chunk_bytes() const { return element_count(chunk) * element_bytes; }
  /// The file of the chunk that begins at `place`, within the array's folder.
  std::string key_of(const Box& place) const;
  /// Its place in the index of its shard.
  int64_t entry_of(const Box& place) const;
  int64_t chunks_in_shard() const { return element_count(shard) / element_count(chunk); }
  size_t index_bytes() const { return chunks_in_shard() * sizeof(ShardEntry) + (has_index_checksum ? 4 : 0); }

  labels::Variable variable;  ///< With its attributes as NetCDF would have them.
  Holds holds = Holds::numbers;
  size_t element_bytes = 1;
  bool big_endian = false;
  std::array<std::byte, 8> fill{};  ///< What a chunk that has no file holds, in this machine's byte order.

  Shape chunk;
  std::vector<size_t> order;  ///< The axes of a chunk as it is stored, from the slowest.
  CodecChain codecs;
  std::string key_prefix;
  char separator = '.';

  Shape shard;  ///< Empty unless several chunks share a file.
  bool is_index_first = false;
  bool has_index_checksum = false;

  std::string obstacle;  ///< Why its values cannot be read, or nothing.
};

/// `document` is the array's zarr.json, or its .zarray with its .zattrs under "attributes". Throws `InputError` where
/// that breaks the rules of the format.
Layout parse_layout(const io::Json& document, const std::string& name, const std::string& label);

}  // namespace spillway::formats::zarr
