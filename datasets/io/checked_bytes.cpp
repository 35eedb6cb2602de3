#include "datasets/io/checked_bytes.h"

#include <libdeflate.h>

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <vector>

#include "datasets/io/array_reader.h"
#include "engine/core/lists.h"
#include "engine/core/units.h"
#include "engine/memory/progress_meter.h"

namespace spillway::io {
namespace {

/// The members that this process has found whole. The files of a pattern are opened again and again, as are those of
/// a lazy array.
class SoundMembers {
 public:
  using Key = std::array<uint64_t, 5>;

  /// Never destroyed, since a host program may end while a job still reads.
  static SoundMembers& all() {
    static SoundMembers& members = *new SoundMembers;
    return members;
  }

  static Key key_of(const sys::File& file, const StoredMember& member) {
    const sys::FileVersion version = sys::FileVersion::of(file.label());
    return {version.inode, static_cast<uint64_t>(version.change_seconds),
            static_cast<uint64_t>(version.change_nanoseconds), member.first, member.crc};
  }

  bool contains(const Key& key) {
    const std::lock_guard lock(mutex_);
    return keys_.contains(key);
  }

  void add(const Key& key) {
    constexpr size_t kMostKept = 1 << 16;
    const std::lock_guard lock(mutex_);
    if (keys_.size() < kMostKept) keys_.insert(key);
  }

 private:
  std::mutex mutex_;
  std::set<Key> keys_;
};

class CheckedBytes final : public ByteSource {
 public:
  CheckedBytes(std::shared_ptr<sys::File> file, StoredMember member, memory::Host* host)
      : key_(SoundMembers::key_of(*file, member)),
        bytes_(file_bytes(std::move(file), member.first, member.bytes)),
        member_(std::move(member)),
        host_(host) {}

  bool seekable() const override { return true; }
  std::optional<uint64_t> size() const override { return bytes_->size(); }
  std::optional<uint64_t> file_offset() const override { return bytes_->file_offset(); }
  void read(uint64_t offset, Bytes out, Bytes bounce) override { bytes_->read(offset, out, bounce); }
  size_t read_some(uint64_t offset, Bytes out) override { return bytes_->read_some(offset, out); }

  void verify_whole() override {
    if (is_verified_) return;
    const std::lock_guard lock(mutex_);
    if (is_verified_) return;
    if (host_ && host_->omitted) {
      host_->omitted->disk_read += static_cast<double>(member_.bytes);
    } else if (!SoundMembers::all().contains(key_)) {
      if (compute_crc() != member_.crc) refuse_damaged(member_.label, "it fails its checksum (CRC-32)");
      SoundMembers::all().add(key_);
    }
    is_verified_ = true;
  }

 private:
  uint32_t compute_crc() const {
    std::vector<std::byte> piece(256 * kKiB);
    uint32_t crc = 0;
    std::optional<memory::ProgressMeter> meter;
    if (host_) meter.emplace(*host_, "checking the archive", static_cast<int64_t>(member_.bytes), "bytes");
    for (uint64_t done = 0, count = 1; count > 0; done += count) {
      if (host_) host_->stop.throw_if_requested();
      count = bytes_->read_some(done, piece);
      crc = libdeflate_crc32(crc, piece.data(), count);
      if (meter) meter->advance(static_cast<int64_t>(count));
    }
    return crc;
  }

  SoundMembers::Key key_;
  std::unique_ptr<ByteSource> bytes_;
  StoredMember member_;
  memory::Host* host_;
  std::mutex mutex_;
  std::atomic<bool> is_verified_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> checked_bytes(std::shared_ptr<sys::File> file, StoredMember member, memory::Host* host) {
  return std::make_unique<CheckedBytes>(std::move(file), std::move(member), host);
}

}  // namespace spillway::io
