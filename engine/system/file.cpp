#include "engine/system/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "engine/core/refusal.h"

namespace spillway::sys {
namespace {

constexpr uint64_t kMostCached = 64 * kMiB;
constexpr size_t kLargestBouncedRead = kMiB;

/// Some file systems accept O_DIRECT when opening and refuse it only at the first transfer.
bool refused_direct(int code) { return code == EINVAL || code == EFAULT; }

FileStamp stamp_in(const struct stat& status) {
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

mode_t kind_of(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

}  // namespace

FileStamp FileStamp::of(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_in(status) : FileStamp();
}

void FileStamp::require_unchanged(const FileStamp& later, const std::string& label) const {
  if (later == *this) return;
  refuse_changed_input(label, later.bytes < bytes ? "shrank" : "changed");
}

uint32_t FileStamp::digest() const {
  const std::array numbers{bytes, seconds, nanoseconds};
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(numbers.data()), sizeof numbers});
}

FileVersion FileVersion::of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {stamp_in(status), status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

bool is_there(const std::filesystem::path& path) { return kind_of(path) != 0; }
bool is_folder(const std::filesystem::path& path) { return kind_of(path) == S_IFDIR; }
bool is_plain_file(const std::filesystem::path& path) { return kind_of(path) == S_IFREG; }

void refuse_changed_input(const std::string& label, std::string_view verb) {
  refuse("{} {} while it was being read; let whatever writes it finish, and start again", label, verb);
}

std::shared_ptr<File> File::open_input(const std::filesystem::path& path, Traffic& traffic) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // Opening a pipe must not wait.
  if (descriptor < 0)
    refuse("cannot open {}: {}; check the path and its permissions", path.string(), system_message(errno));
  auto file = std::make_shared<File>(descriptor, path.string(), "", traffic);
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    refuse("{} is {}; name a file", path.string(), S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
  file->first_stamp_ = stamp_in(status);
  file->open_direct(O_RDONLY);
  return file;
}

std::optional<std::string> File::read_whole(const std::filesystem::path& path, size_t most_bytes) {
  Traffic uncounted;
  const std::shared_ptr<File> file = open_input(path, uncounted);
  const uint64_t bytes = file->size();
  if (bytes > most_bytes) return std::nullopt;
  std::string text(bytes, ' ');
  file->read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

std::shared_ptr<File> File::create_scratch(const std::filesystem::path& directory, Traffic& traffic) {
  std::string name = directory / "spillway-XXXXXX";
  int descriptor = open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  const bool needs_name = descriptor < 0;  // As on NFS, for a moment.
  if (needs_name) descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw Error(fmt::format("cannot create a scratch file in {}: {}; choose another folder with ``scratch``",
                            directory.string(), system_message(errno)));
  }
  auto file =
      std::make_shared<File>(descriptor, "the scratch file in " + directory.string(),
                             "free some space, choose another folder with ``scratch``, or raise ``ram``", traffic);
  file->open_direct(O_RDWR);
  if (needs_name) unlink(name.c_str());
  return file;
}

File::File(int descriptor, std::string label, std::string write_advice, Traffic& traffic)
    : descriptor_(descriptor), label_(std::move(label)), write_advice_(std::move(write_advice)), traffic_(traffic) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
  if (direct_descriptor_ >= 0) close(direct_descriptor_);
}

void File::open_direct(int flags) {
  direct_descriptor_ = open(fmt::format("/proc/self/fd/{}", descriptor_).c_str(), flags | O_DIRECT | O_CLOEXEC);
  direct_works_ = direct_descriptor_ >= 0;
}

uint64_t File::size() const { return stamp().bytes; }

void File::require_unchanged() const {
  if (first_stamp_) first_stamp_->require_unchanged(stamp(), label_);
}

FileStamp File::stamp() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0)
    throw Error(fmt::format("cannot examine {}: {}; check the disk", label_, system_message(errno)));
  return stamp_in(status);
}

void File::resize(uint64_t bytes) {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_write();
}

size_t File::read_some(uint64_t offset, Bytes out, bool direct) const {
  size_t done = 0;
  while (done < out.size()) {
    const bool bypass = direct && direct_works_ && done % kPageBytes == 0;
    const auto position = static_cast<off_t>(offset + done);
    const ssize_t count = pread(bypass ? direct_descriptor_ : descriptor_, &out[done], out.size() - done, position);
    if (count == 0) break;
    if (count > 0) {
      if (direct && !bypass) posix_fadvise(descriptor_, position, count, POSIX_FADV_DONTNEED);
      done += count;
    } else if (bypass && refused_direct(errno)) {
      direct_works_ = false;
    } else if (errno != EINTR) {
      throw Error(fmt::format("cannot read {}: {}; check the disk", label_, system_message(errno)));
    }
  }
  traffic_.disk_read += done;
  require_unchanged();
  return done;
}

void File::read(uint64_t offset, Bytes out) const {
  if (read_some(offset, out, false) < out.size()) fail_short();
}

void File::read_through(uint64_t offset, Bytes out) const {
  read(offset, out);
  limit_cached_reads(out.size());
}

void File::count_cached_read(size_t bytes) const {
  traffic_.disk_read += bytes;
  require_unchanged();
  limit_cached_reads(bytes);
}

void File::limit_cached_reads(size_t bytes) const {
  if (read_into_cache_.fetch_add(bytes) + bytes < kMostCached) return;
  read_into_cache_ = 0;
  drop_cached_pages();
}

size_t File::bounce_bytes(size_t bytes) {
  return round_up(std::min(bytes, kLargestBouncedRead), kPageBytes) + kPageBytes;
}

void File::read_pages(uint64_t offset, Bytes out) const {
  if (read_some(offset, out, true) < out.size()) fail_short();
}

void File::read_bulk(uint64_t offset, Bytes out, Bytes bounce) const {
  const size_t most = bounce.size() / kPageBytes * kPageBytes;
  while (!out.empty()) {
    const size_t skipped = offset % kPageBytes;
    const size_t wanted = std::min(out.size(), most - skipped);
    const Bytes pages = bounce.first(round_up(skipped + wanted, kPageBytes));
    if (read_some(offset - skipped, pages, true) < skipped + wanted) fail_short();
    if (out.data() != &pages[skipped]) std::memcpy(out.data(), &pages[skipped], wanted);
    offset += wanted;
    out = out.subspan(wanted);
  }
}

void File::write_all(uint64_t offset, ConstBytes data, bool direct) {
  for (size_t done = 0; done < data.size();) {
    const bool bypass = direct && direct_works_ && done % kPageBytes == 0;
    const ssize_t count = pwrite(bypass ? direct_descriptor_ : descriptor_, &data[done], data.size() - done,
                                 static_cast<off_t>(offset + done));
    if (count >= 0) {
      done += count;
      if (!bypass) unflushed_ += count;
    } else if (bypass && refused_direct(errno)) {
      direct_works_ = false;
    } else if (errno != EINTR) {
      fail_write();
    }
  }
  traffic_.disk_written += data.size();
  limit_cached_writes();
}

void File::count_cached_write(size_t bytes) {
  traffic_.disk_written += bytes;
  unflushed_ += bytes;
  limit_cached_writes();
}

/// Dirty pages count against a cgroup, and cannot be dropped.
void File::limit_cached_writes() {
  // Started early, the disk works while more is written, and little is left to wait for.
  if (unflushed_ > on_their_way_ + kMostCached / 16) {
    on_their_way_ = unflushed_.load();
    sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  if (unflushed_ <= kMostCached) return;
  unflushed_ = on_their_way_ = 0;
  if (fdatasync(descriptor_) != 0) fail_write();
  drop_cached_pages();
}

void File::write(uint64_t offset, ConstBytes data) { write_all(offset, data, false); }

void File::write_pages(uint64_t offset, ConstBytes data) { write_all(offset, data, true); }

bool File::moves_at_once(uint64_t offset, std::span<const Bytes> parts, bool writes) const {
  if (parts.size() < 2 || !direct_works_) return false;
  std::vector<iovec> vectors;
  vectors.reserve(parts.size());
  ssize_t bytes = 0;
  for (const Bytes part : parts) {
    vectors.push_back({part.data(), part.size()});
    bytes += std::ssize(part);
  }
  const auto move = writes ? pwritev : preadv;
  if (move(direct_descriptor_, vectors.data(), static_cast<int>(vectors.size()), static_cast<off_t>(offset)) != bytes)
    return false;
  (writes ? traffic_.disk_written : traffic_.disk_read) += bytes;
  return true;
}

void File::read_pages(uint64_t offset, std::span<const Bytes> parts) const {
  if (moves_at_once(offset, parts, false)) return;
  for (const Bytes part : parts) read_pages(std::exchange(offset, offset + part.size()), part);
}

void File::write_pages(uint64_t offset, std::span<const Bytes> parts) {
  if (moves_at_once(offset, parts, true)) return;
  for (const Bytes part : parts) write_pages(std::exchange(offset, offset + part.size()), part);
}

void File::drop_cached_pages() const { posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED); }

void File::sync_and_close() {
  if (fsync(descriptor_) != 0) fail_write();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_write();
}

void File::fail_short() const { refuse("{} is truncated; copy it again", label_); }

void File::fail_write() const {
  throw Error(fmt::format("cannot write {}: {}; {}", label_, system_message(errno), write_advice_));
}

}  // namespace spillway::sys
