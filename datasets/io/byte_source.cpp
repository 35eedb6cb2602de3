#include "datasets/io/byte_source.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "datasets/io/array_reader.h"
#include "engine/core/units.h"

namespace spillway::io {
namespace {

class FileBytes final : public ByteSource {
 public:
  FileBytes(std::shared_ptr<sys::File> file, uint64_t first, uint64_t bytes)
      : file_(std::move(file)), first_(first), bytes_(std::min<uint64_t>(bytes, left_over(file_->size(), first))) {}

  bool seekable() const override { return true; }
  std::optional<uint64_t> file_offset() const override { return first_; }
  std::optional<uint64_t> size() const override { return bytes_; }

  void read(uint64_t offset, Bytes out, Bytes bounce) override {
    bounce.empty() ? file_->read_through(first_ + offset, out) : file_->read_bulk(first_ + offset, out, bounce);
  }

  size_t read_some(uint64_t offset, Bytes out) override {
    const size_t count = std::min(out.size(), left_over(bytes_, offset));
    read(offset, out.first(count), {});
    return count;
  }

 private:
  std::shared_ptr<sys::File> file_;
  uint64_t first_;
  uint64_t bytes_;
};

class GzipBytes final : public ByteStream {
 public:
  explicit GzipBytes(std::shared_ptr<sys::File> file) : ByteStream(file->label()), file_(std::move(file)) {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&stream_, kExpectGzipHeader + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  GzipBytes(const GzipBytes&) = delete;
  GzipBytes& operator=(const GzipBytes&) = delete;
  ~GzipBytes() override { inflateEnd(&stream_); }

  std::optional<uint64_t> size() const override { return std::nullopt; }
  uint64_t most_bytes() const override {
    constexpr uint64_t kBestRatioOfDeflate = 1032;
    return file_->size() * kBestRatioOfDeflate;
  }

 private:
  void rewind() override {
    inflateReset(&stream_);
    stream_.avail_in = 0;
    consumed_ = 0;
    between_members_ = false;
  }

  bool refill() {
    const Bytes packed = Bytes(input_).first(std::min<uint64_t>(input_.size(), left_over(file_->size(), consumed_)));
    file_->read_through(consumed_, packed);
    consumed_ += packed.size();
    stream_.next_in = reinterpret_cast<Bytef*>(packed.data());
    stream_.avail_in = packed.size();
    return !packed.empty();
  }

  size_t produce(Bytes out) override {
    const auto wanted = static_cast<uInt>(std::min(out.size(), kGiB));
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = wanted;
    while (stream_.avail_out == wanted) {
      if (stream_.avail_in == 0 && !refill()) {
        if (between_members_) break;
        refuse_damaged(label(), "it is truncated");
      }
      if (between_members_ && *stream_.next_in == 0) break;  // Archivers pad with zeros.
      const int status = inflate(&stream_, Z_NO_FLUSH);
      between_members_ = status == Z_STREAM_END;
      if (between_members_) {
        inflateReset(&stream_);
      } else if (status != Z_OK) {
        refuse_damaged(label(), std::string("gzip reports: ") + (stream_.msg ? stream_.msg : "an error"));
      }
    }
    return wanted - stream_.avail_out;
  }

  std::shared_ptr<sys::File> file_;
  z_stream stream_{};
  std::vector<std::byte> input_ = std::vector<std::byte>(64 * kKiB);
  uint64_t consumed_ = 0;
  bool between_members_ = false;
};

}  // namespace

void ByteStream::skip_to(uint64_t offset) {
  std::array<std::byte, 16 * kKiB> unwanted{};
  for (size_t count = 1; position_ < offset && count > 0; position_ += count) {
    count = produce(Bytes(unwanted).first(std::min<uint64_t>(unwanted.size(), offset - position_)));
  }
}

void ByteStream::read(uint64_t offset, Bytes out, Bytes /*bounce*/) {
  if (read_some(offset, out) < out.size()) refuse_damaged(label_, "it is truncated");
}

size_t ByteStream::read_some(uint64_t offset, Bytes out) {
  if (offset < position_) {
    rewind();
    position_ = 0;
  }
  if (offset > position_) skip_to(offset);
  size_t done = 0;
  for (size_t count = 1; done < out.size() && count > 0; done += count) count = produce(out.subspan(done));
  position_ += done;
  return done;
}

void ByteStream::verify_end() { skip_to(UINT64_MAX); }

std::unique_ptr<ByteSource> file_bytes(std::shared_ptr<sys::File> file, uint64_t first, uint64_t bytes) {
  return std::make_unique<FileBytes>(std::move(file), first, bytes);
}

std::unique_ptr<ByteSource> unpacked_bytes(const std::shared_ptr<sys::File>& file) {
  std::unique_ptr<ByteSource> plain = file_bytes(file);
  if (plain->read_start(2) == "\x1f\x8b") return std::make_unique<GzipBytes>(file);
  return plain;
}

uint64_t little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return number;
}

namespace {

class MemoryBytes final : public ByteSource {
 public:
  explicit MemoryBytes(ConstBytes bytes) : bytes_(bytes) {}

  bool seekable() const override { return true; }
  std::optional<uint64_t> size() const override { return bytes_.size(); }
  const std::byte* address() const override { return bytes_.data(); }

  void read(uint64_t offset, Bytes out, Bytes /*bounce*/) override {
    if (read_some(offset, out) < out.size()) throw std::logic_error("a read went past the end of an array");
  }

  size_t read_some(uint64_t offset, Bytes out) override {
    const size_t count = std::min(out.size(), left_over(bytes_.size(), offset));
    if (count > 0) std::memcpy(out.data(), &bytes_[offset], count);
    return count;
  }

 private:
  ConstBytes bytes_;
};

}  // namespace

std::unique_ptr<ByteSource> memory_bytes(ConstBytes bytes) { return std::make_unique<MemoryBytes>(bytes); }

}  // namespace spillway::io
