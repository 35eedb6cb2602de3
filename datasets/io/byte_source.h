#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/memory/host_buffer.h"
#include "engine/system/file.h"

namespace spillway::io {

/// A run of bytes: a part of a file, or what a compressed stream unpacks to.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual bool seekable() const = 0;

  /// Empty where only reading to the end would tell.
  virtual std::optional<uint64_t> size() const = 0;

  /// No more than this, whatever reading to the end would tell.
  virtual uint64_t most_bytes() const { return size().value_or(UINT64_MAX); }

  /// Where it begins in a file, if it is a part of one.
  virtual std::optional<uint64_t> file_offset() const { return std::nullopt; }

  /// Null unless it is in memory.
  virtual const std::byte* address() const { return nullptr; }

  /// Reading past the end throws. With a page-aligned `bounce`, a file is read without the page cache.
  virtual void read(uint64_t offset, Bytes out, Bytes bounce) = 0;

  /// Returns how many bytes it read, which is fewer than asked only at the end.
  virtual size_t read_some(uint64_t offset, Bytes out) = 0;

  std::string read_start(size_t most) {
    std::string text(most, '\0');
    text.resize(read_some(0, std::as_writable_bytes(std::span(text))));
    return text;
  }

  /// Compares a source that is read in any order with its checksum, unless that has been done. Any thread may call it.
  virtual void verify_whole() {}

  /// Reads on to the end, where a compressed stream has its checksum.
  virtual void verify_end() {}

  std::string read_text(uint64_t offset, size_t length) {
    std::string text(length, '\0');
    read(offset, std::as_writable_bytes(std::span(text)), {});
    return text;
  }
};

/// Bytes that can only be produced from the start onwards.
class ByteStream : public ByteSource {
 public:
  explicit ByteStream(std::string label) : label_(std::move(label)) {}

  bool seekable() const final { return false; }
  void read(uint64_t offset, Bytes out, Bytes bounce) final;
  size_t read_some(uint64_t offset, Bytes out) final;
  void verify_end() final;

 protected:
  const std::string& label() const { return label_; }

 private:
  virtual void rewind() = 0;

  /// Returns how many bytes it wrote; none only at the end.
  virtual size_t produce(Bytes out) = 0;

  void skip_to(uint64_t offset);

  std::string label_;
  uint64_t position_ = 0;
};

/// The part of `file` from `first` on, and of at most `bytes`.
std::unique_ptr<ByteSource> file_bytes(std::shared_ptr<sys::File> file, uint64_t first = 0,
                                       uint64_t bytes = UINT64_MAX);

/// They must outlive it.
std::unique_ptr<ByteSource> memory_bytes(ConstBytes bytes);

/// What the file unpacks to if it is gzip, and otherwise the file.
std::unique_ptr<ByteSource> unpacked_bytes(const std::shared_ptr<sys::File>& file);

/// The unsigned number that `bytes` spell, least significant first.
uint64_t little_endian(std::string_view bytes);

}  // namespace spillway::io
