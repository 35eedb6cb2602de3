#include "datasets/io/zip.h"

#include <zip.h>
#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "datasets/io/array_reader.h"
#include "datasets/io/checked_bytes.h"
#include "engine/core/error.h"
#include "engine/core/units.h"

namespace spillway::io {

/// libzip, reading through a `File` so that its traffic is counted and its position is known.
class ZipDirectory {
 public:
  explicit ZipDirectory(std::shared_ptr<sys::File> file) : file_(std::move(file)), size_(file_->size()) {
    zip_error_init(&error_);
    zip_source_t* source = zip_source_function_create(&ZipDirectory::serve, this, &error_);
    zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error_));
    if (zip_) return;
    zip_source_free(source);
    fail(file_->label(), "it is truncated, or its list of members is lost");
  }

  /// Members share the directory, and libzip's handles are for one thread at a time.
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  zip_t* zip() const { return zip_.get(); }
  uint64_t position() const { return position_; }

  [[noreturn]] void fail(const std::string& label, const std::string& symptom) {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    refuse_damaged(label, symptom);
  }

 private:
  static zip_int64_t serve(void* archive, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& self = *static_cast<ZipDirectory*>(archive);
    try {
      return self.answer(data, length, command);
    } catch (...) {
      self.failure_ = std::current_exception();
      zip_error_set(&self.error_, ZIP_ER_READ, 0);
      return -1;
    }
  }

  zip_int64_t answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        length = std::min(length, size_ - position_);
        file_->read_through(position_, {static_cast<std::byte*>(data), length});
        position_ += length;
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target = zip_source_seek_compute_offset(position_, size_, data, length, &error_);
        if (target >= 0) position_ = target;
        return target < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, length);
      default:
        return 0;
    }
  }

  std::shared_ptr<sys::File> file_;
  uint64_t size_;
  uint64_t position_ = 0;
  std::recursive_mutex mutex_;
  zip_error_t error_{};
  std::exception_ptr failure_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
};

namespace {

class MemberBytes final : public ByteStream {
 public:
  MemberBytes(std::string name, std::shared_ptr<ZipDirectory> archive, const zip_stat_t& member)
      : ByteStream(std::move(name)), archive_(std::move(archive)), index_(member.index), size_(member.size) {
    rewind();
  }
  MemberBytes(const MemberBytes&) = delete;
  MemberBytes& operator=(const MemberBytes&) = delete;
  ~MemberBytes() override {
    const auto held = archive_->lock();
    member_.reset();
  }

  std::optional<uint64_t> size() const override { return size_; }

  /// libzip has no call for this, but reading one byte of a member that is not compressed shows it.
  uint64_t find_stored_data() {
    const auto held = archive_->lock();
    read_text(0, 1);
    return archive_->position() - 1;
  }

 private:
  void rewind() override {
    const auto held = archive_->lock();
    member_.reset(zip_fopen_index(archive_->zip(), index_, 0));
    if (!member_) archive_->fail(label(), zip_strerror(archive_->zip()));
  }

  size_t produce(Bytes out) override {
    const auto held = archive_->lock();
    const zip_int64_t count = zip_fread(member_.get(), out.data(), std::min(out.size(), kGiB));
    if (count < 0) archive_->fail(label(), zip_file_strerror(member_.get()));
    return count;
  }

  std::shared_ptr<ZipDirectory> archive_;
  uint64_t index_;
  uint64_t size_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member_{nullptr, zip_fclose};
};

}  // namespace

ZipArchive::ZipArchive(std::shared_ptr<sys::File> file)
    : file_(std::move(file)), directory_(std::make_shared<ZipDirectory>(file_)) {}

std::vector<std::string> ZipArchive::members() const {
  const auto held = directory_->lock();
  std::vector<std::string> found;
  for (zip_int64_t index = 0; index < zip_get_num_entries(directory_->zip(), 0); ++index) {
    const char* text = zip_get_name(directory_->zip(), index, 0);
    const std::string name = text ? text : "/";
    if (!name.ends_with('/') && name[name.rfind('/') + 1] != '.') found.push_back(name);
  }
  return found;
}

std::unique_ptr<ByteSource> ZipArchive::stream(const std::string& member, const std::string& label) const {
  const auto held = directory_->lock();
  zip_stat_t entry{};
  if (zip_stat(directory_->zip(), member.c_str(), 0, &entry) != 0) return nullptr;
  return std::make_unique<MemberBytes>(label, directory_, entry);
}

std::unique_ptr<ByteSource> ZipArchive::stored(const std::string& member, const std::string& label,
                                               memory::Host* host) const {
  const auto held = directory_->lock();
  zip_stat_t entry{};
  if (zip_stat(directory_->zip(), member.c_str(), 0, &entry) != 0 || entry.comp_method != ZIP_CM_STORE) return nullptr;
  return checked_bytes(file_, {label, MemberBytes(label, directory_, entry).find_stored_data(), entry.size, entry.crc},
                       host);
}

}  // namespace spillway::io
