#include "engine/system/output_tree.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace spillway::sys {

namespace fs = std::filesystem;

OutputTree::OutputTree(const fs::path& path, Traffic& traffic)
    : path_(follow_links(path)), earlier_(FileStamp::of(path_)), temporary_(temporary_for(path_)), traffic_(traffic) {
  std::error_code failure;
  fs::create_directory(temporary_, failure);
  check(failure);
  inherit_permissions(temporary_, path_);  // What replaces a private folder is private from the start.
  // In a project's folder, this bit gives new files the project's group.
  if (const fs::file_status earlier = fs::status(path_, failure); fs::exists(earlier))
    fs::permissions(temporary_, earlier.permissions() & fs::perms::set_gid, fs::perm_options::add, failure);
}

OutputTree::~OutputTree() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

void OutputTree::check(const std::error_code& failure) const {
  if (failure) fail_to_create(path_, failure.message());
}

void OutputTree::edit(const std::string& name, const std::function<void(File&)>& change) {
  constexpr uint64_t kMostUnflushed = 64 * kMiB;
  const fs::path place = temporary_ / name;
  std::error_code failure;
  fs::create_directories(place.parent_path(), failure);
  check(failure);
  const int descriptor = open(place.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to_create(path_ / name, system_message(errno));
  File file(descriptor, path_.filename() / name, kAdviceOnWriting, traffic_);
  const uint64_t before = file.size();
  change(file);
  const uint64_t added = left_over(file.size(), before);
  // Started early, the disk works while more is written.
  if (added >= 64 * kKiB) sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
  // NFS reports a failed write when any descriptor of the file is closed.
  if (close(dup(descriptor)) != 0) fail_to_create(path_ / name, system_message(errno));
  unflushed_.insert(name);
  unflushed_bytes_ += added + kPageBytes;
  if (unflushed_bytes_ > kMostUnflushed) make_durable();
}

/// One flush of the file system takes far less time than one for each of thousands of files.
void OutputTree::make_durable() {
  const int folder = open(temporary_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) fail_to_create(path_, system_message(errno));
  const File closer(folder, "", "", traffic_);
  if (syncfs(folder) != 0) fail_to_create(path_, system_message(errno));
  for (const std::string& name : unflushed_) {
    const File file(openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC), "", "", traffic_);
    posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  }
  unflushed_.clear();
  unflushed_bytes_ = 0;
}

void OutputTree::keep_earlier(const std::function<bool(const std::string&)>& stays) {
  if (!is_folder(path_)) return;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(path_, failure); !failure && entry != fs::end(entry);
       entry.increment(failure)) {
    const fs::path name = entry->path().lexically_relative(path_);
    const fs::path place = temporary_ / name;
    if (!stays(name)) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink(failure)) {
      fs::copy_symlink(*entry, place, failure);
    } else if (entry->is_directory(failure)) {
      fs::create_directory(place, *entry, failure);
    } else if (link(entry->path().c_str(), place.c_str()) != 0) {
      fs::copy_file(*entry, place, failure);
    }
    check(failure);
  }
  check(failure);
}

void OutputTree::commit() {
  make_durable();
  if (earlier_ == FileStamp() || FileStamp::of(path_) != earlier_) return publish(temporary_, path_, false);
  replace_earlier();
  sync_folder(fs::absolute(path_).parent_path());
}

/// Leaves the earlier folder under the temporary name, for the destructor to remove.
void OutputTree::replace_earlier() const {
  if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) return;
  // NFS cannot exchange. The earlier folder waits under a visible name, so that a kill in between loses nothing.
  const fs::path aside = spare_name(fs::path(path_).concat("-earlier"));
  std::error_code failure;
  std::error_code ignored;
  fs::rename(path_, aside, failure);
  check(failure);
  fs::rename(temporary_, path_, failure);
  fs::rename(aside, failure ? path_ : temporary_, ignored);
  check(failure);
}

}  // namespace spillway::sys
