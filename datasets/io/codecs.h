// The ways in which HDF5 and Zarr pack a chunk. Any thread may call these.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/core/bytes.h"

namespace spillway::io {

/// zlib and gzip are the same compression in different wrappers. An LZ4 block follows its length, as numcodecs has it.
enum class Codec : uint8_t { none, zlib, gzip, zstd, blosc, lz4, lzf };

/// How the chunks of a result are packed. Blosc shuffles the bytes itself, and then uses LZ4.
struct Compression {
  explicit operator bool() const { return codec != Codec::none; }

  Codec codec = Codec::none;  ///< Neither LZ4 nor LZF, which are only read.
  int level = 0;              ///< From 1 to 9.
  bool shuffles = false;      ///< First, as `shuffle_bytes` does.
};

/// Room for a packed chunk, however badly it compresses.
inline size_t packed_bound(size_t bytes) { return bytes + bytes / 64 + 64; }

/// The most that a chunk of Blosc, zstd or LZF can hold, as far as its own bytes tell. It is 0 for some corrupt ones.
size_t unpacked_bound(Codec codec, ConstBytes packed);

/// About what the library allocates during one call of `pack`.
size_t bytes_to_pack(const Compression& compression, size_t chunk_bytes);

/// `out` has `packed_bound`. Returns how many bytes it wrote. It does not shuffle.
size_t pack(const Compression& compression, ConstBytes plain, Bytes out, size_t element_bytes);

/// Returns how many bytes it wrote, or nothing if `packed` is corrupt or holds more than `out`.
std::optional<size_t> unpack(Codec codec, ConstBytes packed, Bytes out);

/// Puts every element's first byte first, then every second byte, and leaves a remainder as it is. Elements have 1, 2,
/// 4 or 8 bytes.
void shuffle_bytes(ConstBytes from, Bytes to, size_t element_bytes);
void unshuffle_bytes(ConstBytes from, Bytes to, size_t element_bytes);

/// Whether the last four bytes are HDF5's Fletcher-32 checksum of the others.
bool fletcher32_holds(ConstBytes chunk);

/// Castagnoli's CRC. `before` is that of the bytes that came earlier.
uint32_t crc32c(ConstBytes bytes, uint32_t before = 0);

}  // namespace spillway::io
