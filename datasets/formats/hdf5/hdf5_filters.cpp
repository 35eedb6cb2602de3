#include "datasets/formats/hdf5/hdf5_filters.h"

#include <hdf5.h>

#include <array>
#include <memory>
#include <utility>

#include "engine/core/lists.h"

namespace spillway::formats::hdf5 {
namespace {

struct CodecFilter {
  int id;  // As the HDF Group has registered it.
  io::Codec codec;
  const char* name;
};

constexpr std::array kCodecFilters{
    CodecFilter{H5Z_FILTER_DEFLATE, io::Codec::zlib, "gzip"}, CodecFilter{32000, io::Codec::lzf, "lzf"},
    CodecFilter{32001, io::Codec::blosc, "blosc"}, CodecFilter{32015, io::Codec::zstd, "zstd"}};

// Places among the parameters of a filter.
constexpr size_t kLzfChunkBytes = 2;
constexpr size_t kBloscElementBytes = 2;
constexpr size_t kBloscLevel = 4;
constexpr size_t kZstdLevel = 0;

/// Does for the library what a plugin would. Returns the new length of the chunk, or 0 for a failure.
template <io::Codec kCodec>
size_t run_filter(unsigned flags, size_t count, const unsigned* values, size_t bytes, size_t* room, void** buffer) try {
  const auto parameter = [&](size_t place, size_t otherwise) -> size_t {
    return place < count && values[place] > 0 ? values[place] : otherwise;
  };
  const ConstBytes given(static_cast<const std::byte*>(*buffer), bytes);
  const bool undoes = (flags & H5Z_FLAG_REVERSE) != 0;
  if (!undoes && kCodec == io::Codec::lzf) return 0;
  size_t most = undoes ? io::unpacked_bound(kCodec, given) : io::packed_bound(bytes);
  // A checksum may have been added before the chunk was compressed.
  if (kCodec == io::Codec::lzf) most = io::packed_bound(parameter(kLzfChunkBytes, most));
  std::unique_ptr<void, decltype(&H5free_memory)> made(H5allocate_memory(most, false), H5free_memory);
  if (!made) return 0;
  const Bytes out(static_cast<std::byte*>(made.get()), most);
  const auto level = static_cast<int>(parameter(kCodec == io::Codec::blosc ? kBloscLevel : kZstdLevel, 3));
  const size_t length = undoes ? io::unpack(kCodec, given, out).value_or(0)
                               : io::pack({kCodec, level}, given, out, parameter(kBloscElementBytes, 1));
  if (length == 0) return 0;
  made.reset(std::exchange(*buffer, made.release()));
  *room = most;
  return length;
} catch (const std::bad_alloc&) {
  return 0;
}

template <io::Codec kCodec>
void register_filter() {
  const CodecFilter& filter = *find_by(kCodecFilters, kCodec, &CodecFilter::codec);
  static const H5Z_class2_t kind{H5Z_CLASS_T_VERS, filter.id, kCodec != io::Codec::lzf, 1, filter.name,
                                 nullptr,          nullptr,   run_filter<kCodec>};
  H5Zregister(&kind);
}

}  // namespace

void register_filters() {
  register_filter<io::Codec::lzf>();
  register_filter<io::Codec::blosc>();
  register_filter<io::Codec::zstd>();
}

bool can_undo(int filter) {
  return !codec_name(filter).empty() || filter == H5Z_FILTER_SHUFFLE || filter == H5Z_FILTER_FLETCHER32;
}

std::string codec_name(int filter) {
  const CodecFilter* const known = find_by(kCodecFilters, filter, &CodecFilter::id);
  return known ? known->name : "";
}

std::optional<Bytes> undo_filters(const std::vector<int>& filters, StoredChunk chunk, Bytes spare,
                                  size_t element_bytes) {
  for (size_t i = filters.size(); i-- > 0;) {
    if ((chunk.skipped >> i & 1U) != 0) continue;
    const Bytes data = chunk.buffer.first(chunk.bytes);
    if (filters[i] == H5Z_FILTER_FLETCHER32) {
      if (!io::fletcher32_holds(data)) return std::nullopt;
      chunk.bytes -= sizeof(uint32_t);
    } else if (const CodecFilter* const known = find_by(kCodecFilters, filters[i], &CodecFilter::id)) {
      const std::optional<size_t> bytes = io::unpack(known->codec, data, spare);
      if (!bytes) return std::nullopt;
      chunk.bytes = *bytes;
      std::swap(chunk.buffer, spare);
    } else if (element_bytes > 1) {
      io::unshuffle_bytes(data, spare, element_bytes);
      std::swap(chunk.buffer, spare);
    }
  }
  return chunk.buffer.first(chunk.bytes);
}

Filter filter_for(const io::Compression& compression, size_t element_bytes, size_t chunk_bytes) {
  const int id = find_by(kCodecFilters, compression.codec, &CodecFilter::codec)->id;
  const auto level = static_cast<unsigned>(compression.level);
  if (compression.codec != io::Codec::blosc) return {id, {level}};
  // The versions of the filter and of Blosc's format come first. The last two ask for shuffled bytes and for LZ4.
  return {id, {2, 2, static_cast<unsigned>(element_bytes), static_cast<unsigned>(chunk_bytes), level, 1, 1}};
}

}  // namespace spillway::formats::hdf5
