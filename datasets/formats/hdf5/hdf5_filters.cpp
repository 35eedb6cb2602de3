#include "datasets/formats/hdf5/hdf5_filters.h"

#include <hdf5.h>
#include <libdeflate.h>

#include <utility>
extern "C" {
#include <lzf.h>
}

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

namespace spillway::formats::hdf5 {
namespace {

/// h5py's, which the library lacks.
constexpr int kLzfFilter = 32000;

std::optional<size_t> undo_lzf(ConstBytes packed, Bytes out) {
  const unsigned bytes = lzf_decompress(packed.data(), packed.size(), out.data(), out.size());
  return bytes > 0 ? std::optional<size_t>(bytes) : std::nullopt;
}

std::optional<size_t> inflate(ConstBytes packed, Bytes out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  size_t bytes = 0;
  const auto status =
      libdeflate_zlib_decompress(decompressor.get(), packed.data(), packed.size(), out.data(), out.size(), &bytes);
  return status == LIBDEFLATE_SUCCESS ? std::optional(bytes) : std::nullopt;
}

/// The filter puts every element's first byte first, then every second byte, and leaves a remainder as it is. With the
/// size known, the compiler interleaves whole vectors.
template <size_t kBytes, bool kUndoes>
void shuffle_elements(const std::byte* __restrict from, std::byte* __restrict to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    for (size_t plane = 0; plane < kBytes; ++plane) {
      const size_t in_element = i * kBytes + plane;
      const size_t in_plane = plane * count + i;
      to[kUndoes ? in_element : in_plane] = from[kUndoes ? in_plane : in_element];
    }
  }
}

template <bool kUndoes>
void shuffle(ConstBytes from, Bytes to, size_t element_bytes) {
  constexpr std::array kBySize{shuffle_elements<1, kUndoes>, shuffle_elements<2, kUndoes>, shuffle_elements<4, kUndoes>,
                               shuffle_elements<8, kUndoes>};
  const size_t count = from.size() / element_bytes;
  kBySize.at(std::countr_zero(element_bytes))(from.data(), to.data(), count);
  const size_t whole = count * element_bytes;
  std::memcpy(to.data() + whole, from.data() + whole, from.size() - whole);
}

/// Fletcher's sums of big-endian 16-bit words, which follow the data. They are compared modulo 65535.
bool checksum_holds(ConstBytes chunk) {
  constexpr uint64_t kModulus = 65535;
  constexpr size_t kBytesBetweenReductions = size_t{1} << 20;
  uint32_t stored = 0;
  if (chunk.size() < sizeof stored) return false;
  const size_t bytes = chunk.size() - sizeof stored;
  std::memcpy(&stored, &chunk[bytes], sizeof stored);
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  for (size_t at = 0; at < bytes;) {
    for (const size_t end = std::min(bytes, at + kBytesBetweenReductions); at < end; at += 2) {
      sum +=
          std::to_integer<uint64_t>(chunk[at]) << 8 | (at + 1 < bytes ? std::to_integer<uint64_t>(chunk[at + 1]) : 0);
      sum_of_sums += sum;
    }
    sum %= kModulus;
    sum_of_sums %= kModulus;
  }
  return sum == (stored & 0xffffU) % kModulus && sum_of_sums == (stored >> 16) % kModulus;
}

}  // namespace

void register_lzf() {
  static const H5Z_class2_t filter{H5Z_CLASS_T_VERS,
                                   kLzfFilter,
                                   0,
                                   1,
                                   "lzf",
                                   nullptr,
                                   nullptr,
                                   [](unsigned /*flags*/, size_t count, const unsigned* values, size_t bytes,
                                      size_t* room, void** buffer) -> size_t {
                                     const size_t chunk_bytes = count > 2 && values[2] > 0 ? values[2] : 256 * bytes;
                                     void* unpacked = H5allocate_memory(chunk_bytes, false);
                                     const size_t length =
                                         unpacked ? lzf_decompress(*buffer, bytes, unpacked, chunk_bytes) : 0;
                                     H5free_memory(length > 0 ? std::exchange(*buffer, unpacked) : unpacked);
                                     if (length > 0) *room = chunk_bytes;
                                     return length;
                                   }};
  H5Zregister(&filter);
}

bool can_undo(int filter) {
  return filter == H5Z_FILTER_DEFLATE || filter == kLzfFilter || filter == H5Z_FILTER_SHUFFLE ||
         filter == H5Z_FILTER_FLETCHER32;
}

std::optional<Bytes> undo_filters(const std::vector<int>& filters, StoredChunk chunk, Bytes spare,
                                  size_t element_bytes) {
  for (size_t i = filters.size(); i-- > 0;) {
    if ((chunk.skipped >> i & 1U) != 0) continue;
    const Bytes data = chunk.buffer.first(chunk.bytes);
    if (filters[i] == H5Z_FILTER_FLETCHER32) {
      if (!checksum_holds(data)) return std::nullopt;
      chunk.bytes -= sizeof(uint32_t);
    } else if (filters[i] != H5Z_FILTER_SHUFFLE) {
      const std::optional<size_t> bytes = (filters[i] == kLzfFilter ? undo_lzf : inflate)(data, spare);
      if (!bytes) return std::nullopt;
      chunk.bytes = *bytes;
      std::swap(chunk.buffer, spare);
    } else if (element_bytes > 1) {
      shuffle<true>(data, spare, element_bytes);
      std::swap(chunk.buffer, spare);
    }
  }
  return chunk.buffer.first(chunk.bytes);
}

Bytes shuffle_and_deflate(Bytes room, Bytes spare, size_t element_bytes, int level) {
  shuffle<false>(room.first(spare.size()), spare, element_bytes);
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  return room.first(libdeflate_zlib_compress(compressor.get(), spare.data(), spare.size(), room.data(), room.size()));
}

}  // namespace spillway::formats::hdf5
