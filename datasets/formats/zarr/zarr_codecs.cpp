#include "datasets/formats/zarr/zarr_codecs.h"

#include <array>
#include <bit>
#include <cstring>

#include "engine/core/lists.h"

namespace spillway::formats::zarr {
namespace {

bool crc32c_holds(ConstBytes chunk) {
  uint32_t stored = 0;
  if (chunk.size() < sizeof stored) return false;
  std::memcpy(&stored, chunk.last(sizeof stored).data(), sizeof stored);
  return stored == io::crc32c(chunk.first(chunk.size() - sizeof stored));
}

/// Little-endian integers of any width wrap round as the low bytes of a wide one do.
void sum_differences(Bytes numbers, size_t element_bytes) {
  uint64_t sum = 0;
  for (size_t at = 0; at + element_bytes <= numbers.size(); at += element_bytes) {
    uint64_t difference = 0;
    std::memcpy(&difference, &numbers[at], element_bytes);
    sum += difference;
    std::memcpy(&numbers[at], &sum, element_bytes);
  }
}

}  // namespace

bool CodecChain::add(std::string name, const io::Json& settings, const std::string& dtype) {
  using Named = std::pair<std::string_view, io::Codec>;
  constexpr std::array kCompressions{Named("zlib", io::Codec::zlib), Named("gzip", io::Codec::gzip),
                                     Named("zstd", io::Codec::zstd), Named("blosc", io::Codec::blosc),
                                     Named("lz4", io::Codec::lz4)};
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  const auto is_unset_or = [&](const char* key, const std::string& usual) {
    return !settings.contains(key) || settings[key].is_null() || settings[key] == usual;
  };
  const bool keeps_type = is_unset_or("dtype", dtype) && is_unset_or("astype", dtype);
  // These two only round, before the numbers are stored.
  if (name == "bitround" || name == "quantize") return keeps_type;

  if (const Named* const known = find_by(kCompressions, name, &Named::first)) {
    steps_.push_back({Step::Kind::compression, known->second});
  } else if (name == "shuffle") {
    const size_t bytes = std::max(settings.value("elementsize", 4), 1);
    if (bytes > 8 || !std::has_single_bit(bytes)) return false;
    steps_.push_back({Step::Kind::shuffle, {}, bytes});
  } else if (name == "delta" && keeps_type && dtype.size() == 3 && dtype[0] != '>' &&
             (dtype[1] == 'i' || dtype[1] == 'u')) {
    steps_.push_back({Step::Kind::delta, {}, static_cast<size_t>(dtype[2] - '0')});
  } else if (name == "fletcher32" || (name == "crc32c" && is_unset_or("location", "end"))) {
    steps_.push_back({name == "crc32c" ? Step::Kind::crc32c : Step::Kind::fletcher32});
  } else {
    return false;
  }
  names_ += (names_.empty() ? "" : ", ") + name;
  return true;
}

std::optional<Bytes> CodecChain::undo(Bytes stored, Bytes buffer, Bytes spare) const {
  for (size_t index = steps_.size(); index-- > 0;) {
    const Step& step = steps_[index];
    if (step.kind == Step::Kind::delta) {
      sum_differences(stored, step.element_bytes);
    } else if (step.kind == Step::Kind::crc32c || step.kind == Step::Kind::fletcher32) {
      if (!(step.kind == Step::Kind::crc32c ? crc32c_holds : io::fletcher32_holds)(stored)) return std::nullopt;
      stored = stored.first(stored.size() - sizeof(uint32_t));
    } else {
      const bool shuffles = step.kind == Step::Kind::shuffle;
      if (shuffles) io::unshuffle_bytes(stored, spare, step.element_bytes);
      const std::optional<size_t> bytes = shuffles ? stored.size() : io::unpack(step.codec, stored, spare);
      if (!bytes) return std::nullopt;
      stored = spare.first(*bytes);
      std::swap(buffer, spare);
    }
  }
  return stored;
}

}  // namespace spillway::formats::zarr
