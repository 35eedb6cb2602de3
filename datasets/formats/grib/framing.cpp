#include "datasets/formats/grib/framing.h"

#include <array>
#include <cstring>

#include "datasets/io/array_reader.h"
#include "engine/core/refusal.h"

namespace spillway::formats::grib {
namespace {

constexpr uint64_t kEndBytes = 4;
constexpr uint64_t kEndMark = 0x37373737;  // "7777"
constexpr size_t kEditionAt = 7;

}  // namespace

size_t find_signature(std::string_view text) {
  size_t at = text.find("GRIB");
  while (at != std::string_view::npos &&
         (at + kEditionAt >= text.size() || (text[at + kEditionAt] != 1 && text[at + kEditionAt] != 2)))
    at = text.find("GRIB", at + 1);
  return at;
}

std::optional<Frame> Frame::find(const sys::File& file, const std::string& label, uint64_t offset) {
  const uint64_t size = file.size();
  std::string piece;
  // Padding and headings may lie between messages. The end of a message there shows that its start was lost.
  for (size_t most = 256; offset < size; offset += piece.size() - kEditionAt, most = 64 * kKiB) {
    piece.resize(std::min<uint64_t>(most, size - offset));
    file.read_through(offset, std::as_writable_bytes(std::span(piece)));
    const size_t start = find_signature(piece);
    const bool is_last = offset + piece.size() == size;
    if (const size_t end = piece.find("7777"); end < start)
      io::refuse_damaged(label, fmt::format("the message that ends at byte {} has no start", offset + end + kEndBytes));
    if (start != std::string::npos) return Frame(file, label, offset + start);
    if (is_last && piece.find("GRIB") != std::string::npos) refuse("{} is truncated; copy or download it again", label);
    if (is_last) break;
  }
  return std::nullopt;
}

Frame::Frame(const sys::File& file, const std::string& label, uint64_t offset)
    : file_(&file), label_(&label), offset_(offset), edition_(static_cast<int>(number_at(offset + kEditionAt, 1))) {
  edition_ == 1 ? measure_edition_1() : measure_edition_2();
}

uint64_t Frame::number_at(uint64_t offset, size_t bytes) const {
  std::array<uint8_t, 8> digits{};
  if (offset + bytes > file_->size()) refuse("{} is truncated; copy or download it again", *label_);
  file_->read(offset, std::as_writable_bytes(std::span(digits).first(bytes)));
  uint64_t number = 0;
  for (const uint8_t digit : std::span(digits).first(bytes)) number = number << 8 | digit;
  return number;
}

void Frame::require(bool holds) const {
  if (!holds) io::refuse_damaged(*label_, fmt::format("the sections of the message at byte {} do not add up", offset_));
}

void Frame::require_end() const {
  require(length_ > 2 * kEndBytes && length_ < 2 * kGiB && number_at(end() - kEndBytes, kEndBytes) == kEndMark);
}

void Frame::measure_edition_1() {
  constexpr uint64_t kIsLong = 0x800000;
  constexpr uint64_t kLongUnit = 120;
  constexpr uint64_t kKeyBytesOfData = 12;
  length_ = number_at(offset_ + 4, 3);
  uint64_t data = offset_ + 8;
  const uint64_t flags = number_at(data + 7, 1);
  // The product's section is followed by the grid's and the bitmap's, if its flags say so.
  for (const bool is_present : {true, (flags & 0x80) != 0, (flags & 0x40) != 0}) {
    if (is_present) data += number_at(data, 3);
  }
  const uint64_t data_bytes = number_at(data, 3);
  // Three bytes cannot count beyond 16 MiB, so ECMWF counts in larger units and leaves the excess in the data's length.
  if ((length_ & kIsLong) != 0 && data_bytes < kLongUnit) {
    length_ = (length_ - kIsLong) * kLongUnit - data_bytes + kEndBytes;
  } else {
    require(data + data_bytes + kEndBytes <= end());
  }
  require_end();
  require(data + kEndBytes < end());
  const bool is_simple = (number_at(data + 3, 1) & 0xd0) == 0;
  fields_.push_back({{offset_, length_ - kEndBytes, is_simple ? data - offset_ + kKeyBytesOfData : UINT64_MAX},
                     {end() - kEndBytes, kEndBytes}});
}

void Frame::measure_edition_2() {
  constexpr uint64_t kStartBytes = 16;
  constexpr uint64_t kBitmap = 6;
  constexpr uint64_t kData = 7;
  constexpr uint64_t kSameBitmap = 254;
  constexpr size_t kMostFields = 4096;
  length_ = number_at(offset_ + 8, 8);
  require_end();
  std::vector<Section> latest(kData + 2);
  latest.front() = {offset_, kStartBytes};
  latest.back() = {end() - kEndBytes, kEndBytes};
  Section bitmap;
  uint64_t before = 0;
  for (uint64_t at = offset_ + kStartBytes; at < end() - kEndBytes;) {
    const uint64_t head = number_at(at, 6);
    const uint64_t bytes = head >> 16;
    const uint64_t number = head >> 8 & 0xff;
    // Section 2 may be left out, and a further field begins with section 2, 3 or 4.
    require(before == kData ? number >= 2 && number <= 4 : number == before + 1 || (before == 1 && number == 3));
    require(bytes >= 5 && at + bytes <= end() - kEndBytes && fields_.size() < kMostFields);
    latest[number] = {at, bytes, number >= kBitmap ? 6 : bytes};
    if (number == kBitmap && (head & 0xff) == 0) bitmap = latest[kBitmap];
    if (number == kBitmap && (head & 0xff) == kSameBitmap) {
      require(bitmap.bytes > 0);
      latest[kBitmap] = bitmap;
    }
    if (number == kData) fields_.push_back(latest);
    before = number;
    at += bytes;
  }
  require(before == kData);
}

size_t Frame::field_bytes(size_t field) const {
  size_t bytes = 0;
  for (const Section& section : fields_.at(field)) bytes += section.bytes;
  return bytes;
}

void Frame::read(size_t field, bool with_values, Bytes out) const {
  size_t done = 0;
  for (const Section& section : fields_.at(field)) {
    const Bytes place = out.subspan(done, section.bytes);
    file_->read_through(section.offset, with_values ? place : place.first(std::min(section.bytes, section.key_bytes)));
    done += section.bytes;
  }
  const uint64_t length = __builtin_bswap64(done);
  if (edition_ == 2) std::memcpy(&out[8], &length, sizeof length);
}

}  // namespace spillway::formats::grib
