#include "datasets/io/codecs.h"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
extern "C" {
#include <lzf.h>
}

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "engine/core/units.h"

namespace spillway::io {
namespace {

std::optional<size_t> undo_deflate(Codec wrapper, ConstBytes packed, Bytes out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  size_t bytes = 0;
  const auto status = (wrapper == Codec::zlib ? libdeflate_zlib_decompress : libdeflate_gzip_decompress)(
      decompressor.get(), packed.data(), packed.size(), out.data(), out.size(), &bytes);
  return status == LIBDEFLATE_SUCCESS ? std::optional(bytes) : std::nullopt;
}

std::optional<size_t> undo_zstd(ConstBytes packed, Bytes out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const size_t bytes = ZSTD_decompressDCtx(context.get(), out.data(), out.size(), packed.data(), packed.size());
  return ZSTD_isError(bytes) ? std::nullopt : std::optional(bytes);
}

std::optional<size_t> undo_blosc(ConstBytes packed, Bytes out) {
  size_t bytes = 0;
  if (blosc_cbuffer_validate(packed.data(), packed.size(), &bytes) != 0 || bytes > out.size()) return std::nullopt;
  return blosc_decompress_ctx(packed.data(), out.data(), bytes, 1) == static_cast<int>(bytes) ? std::optional(bytes)
                                                                                              : std::nullopt;
}

std::optional<size_t> undo_lz4(ConstBytes packed, Bytes out) {
  uint32_t stated = 0;
  if (packed.size() < sizeof stated || packed.size() > LZ4_MAX_INPUT_SIZE) return std::nullopt;
  std::memcpy(&stated, packed.data(), sizeof stated);
  if (stated > std::min<size_t>(out.size(), LZ4_MAX_INPUT_SIZE)) return std::nullopt;
  const int bytes = LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data() + sizeof stated),
                                        reinterpret_cast<char*>(out.data()),
                                        static_cast<int>(packed.size() - sizeof stated), static_cast<int>(stated));
  return bytes == static_cast<int>(stated) ? std::optional<size_t>(stated) : std::nullopt;
}

/// With a checksum, so that a damaged chunk is not read as other numbers.
size_t apply_zstd(int level, ConstBytes plain, Bytes out) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) return 0;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const size_t bytes = ZSTD_compress2(context.get(), out.data(), out.size(), plain.data(), plain.size());
  return ZSTD_isError(bytes) ? 0 : bytes;
}

size_t apply_deflate(const Compression& compression, ConstBytes plain, Bytes out) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(compression.level), libdeflate_free_compressor);
  if (!compressor) return 0;
  return (compression.codec == Codec::zlib ? libdeflate_zlib_compress : libdeflate_gzip_compress)(
      compressor.get(), plain.data(), plain.size(), out.data(), out.size());
}

/// With the size known, the compiler interleaves whole vectors.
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
void move_planes(ConstBytes from, Bytes to, size_t element_bytes) {
  constexpr std::array kBySize{shuffle_elements<1, kUndoes>, shuffle_elements<2, kUndoes>, shuffle_elements<4, kUndoes>,
                               shuffle_elements<8, kUndoes>};
  const size_t count = from.size() / element_bytes;
  kBySize.at(std::countr_zero(element_bytes))(from.data(), to.data(), count);
  const size_t whole = count * element_bytes;
  std::memcpy(to.data() + whole, from.data() + whole, from.size() - whole);
}

}  // namespace

size_t unpacked_bound(Codec codec, ConstBytes packed) {
  constexpr size_t kLargestChunk = 4 * kGiB;
  constexpr size_t kBestRatioOfLzf = 256;
  if (codec == Codec::lzf) return kBestRatioOfLzf * packed.size();
  size_t bytes = 0;
  if (codec == Codec::blosc) return blosc_cbuffer_validate(packed.data(), packed.size(), &bytes) == 0 ? bytes : 0;
  bytes = ZSTD_getFrameContentSize(packed.data(), packed.size());
  return bytes <= kLargestChunk ? bytes : 0;
}

size_t bytes_to_pack(const Compression& compression, size_t chunk_bytes) {
  if (compression.codec == Codec::blosc) return kMiB + 3 * std::min(chunk_bytes, kMiB);  // Three of its blocks.
  if (compression.codec != Codec::zstd) return kMiB;
  // Its tables grow with the level, but not beyond what the chunk can fill.
  return kMiB + std::min(12 * chunk_bytes, compression.level * compression.level * kMiB / 5);
}

size_t pack(const Compression& compression, ConstBytes plain, Bytes out, size_t element_bytes) {
  size_t bytes = 0;
  if (compression.codec == Codec::blosc) {
    bytes = std::max(0, blosc_compress_ctx(compression.level, BLOSC_SHUFFLE, element_bytes, plain.size(), plain.data(),
                                           out.data(), out.size(), BLOSC_LZ4_COMPNAME, 0, 1));
  } else {
    bytes = compression.codec == Codec::zstd ? apply_zstd(compression.level, plain, out)
                                             : apply_deflate(compression, plain, out);
  }
  if (bytes == 0) throw std::bad_alloc();  // With room for the result, nothing else can go wrong.
  return bytes;
}

std::optional<size_t> unpack(Codec codec, ConstBytes packed, Bytes out) {
  if (packed.empty()) return std::nullopt;
  if (codec == Codec::zstd) return undo_zstd(packed, out);
  if (codec == Codec::blosc) return undo_blosc(packed, out);
  if (codec == Codec::lz4) return undo_lz4(packed, out);
  if (codec != Codec::lzf) return undo_deflate(codec, packed, out);
  const unsigned bytes = lzf_decompress(packed.data(), packed.size(), out.data(), out.size());
  return bytes > 0 ? std::optional<size_t>(bytes) : std::nullopt;
}

void shuffle_bytes(ConstBytes from, Bytes to, size_t element_bytes) { move_planes<false>(from, to, element_bytes); }

void unshuffle_bytes(ConstBytes from, Bytes to, size_t element_bytes) { move_planes<true>(from, to, element_bytes); }

/// Fletcher's sums of big-endian 16-bit words, which follow the data. They are compared modulo 65535.
bool fletcher32_holds(ConstBytes chunk) {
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

uint32_t crc32c(ConstBytes bytes, uint32_t before) {
  static constexpr auto kOfByte = [] {
    constexpr uint32_t kPolynomial = 0x82f63b78;
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * kPolynomial;
    }
    return table;
  }();
  uint32_t sum = ~before;
  for (const std::byte byte : bytes) sum = sum >> 8 ^ kOfByte[(sum ^ std::to_integer<uint32_t>(byte)) & 0xff];
  return ~sum;
}

}  // namespace spillway::io
