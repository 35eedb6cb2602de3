#pragma once

#include "datasets/io/codecs.h"
#include "datasets/io/json.h"

namespace spillway::formats::zarr {

/// What is done to the bytes of a chunk on their way to the disk.
class CodecChain {
 public:
  /// Appends a codec by its name in either version. `dtype` is that of the array as NumPy spells it, such as "<f4".
  /// Returns false for one that cannot be undone.
  bool add(std::string name, const io::Json& settings, const std::string& dtype);

  bool empty() const { return steps_.empty(); }
  /// "shuffle, zstd"
  const std::string& names() const { return names_; }

  /// The chunk is `stored`. Returns its plain bytes, there or in one of the two buffers; or nothing if it is corrupt.
  /// `stored` must not lie in `spare`.
  std::optional<Bytes> undo(Bytes stored, Bytes buffer, Bytes spare) const;

 private:
  struct Step {
    enum class Kind : uint8_t { compression, shuffle, delta, crc32c, fletcher32 } kind;
    io::Codec codec = io::Codec::none;
    size_t element_bytes = 1;
  };

  std::vector<Step> steps_;
  std::string names_;
};

}  // namespace spillway::formats::zarr
