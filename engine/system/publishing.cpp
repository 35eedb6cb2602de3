#include "engine/system/publishing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "engine/core/refusal.h"
#include "engine/system/file.h"

namespace spillway::sys {
namespace {

namespace fs = std::filesystem;

void copy_access_list(const fs::path& file, const fs::path& earlier) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::array<char, 8192> list{};
  const ssize_t bytes = getxattr(earlier.c_str(), kAccessList, list.data(), list.size());
  // Without one of its own, the new file would keep the one that its folder gave it.
  bytes > 0 ? setxattr(file.c_str(), kAccessList, list.data(), bytes, 0) : removexattr(file.c_str(), kAccessList);
}

/// Returns false if the name is taken. A hard link finds that out in the same step, where the file system has those.
bool rename_unless_taken(const fs::path& file, const fs::path& path, std::error_code& failure) {
  if (link(file.c_str(), path.c_str()) == 0) {
    unlink(file.c_str());
    return true;
  }
  if (fs::exists(path, failure)) return false;
  fs::rename(file, path, failure);
  return true;
}

}  // namespace

OutputTaken::OutputTaken(const fs::path& path, const fs::path& kept_as)
    : InputError(fmt::format("another program wrote {} while this job ran, so that was left alone; the result is in {}",
                             path.string(), kept_as.string())) {}

fs::path follow_links(const fs::path& path) {
  constexpr int kMostLinks = 40;  // As the kernel has.
  fs::path target = path;
  for (int followed = 0; followed < kMostLinks; ++followed) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(target, is_no_link);
    if (is_no_link) break;
    target = target.parent_path() / (next.has_filename() ? next : next.parent_path());
  }
  return target;
}

fs::path nearest_existing_parent(const fs::path& path) {
  fs::path parent = fs::absolute(path).parent_path();
  while (!is_there(parent)) parent = parent.parent_path();
  return parent;
}

void require_writable(const fs::path& path) {
  // The kernel refuses a circle of links, and another user's link in a folder that all may write in.
  if (std::error_code ignored; fs::is_symlink(path, ignored) && access(path.c_str(), F_OK) != 0 && errno != ENOENT)
    refuse("cannot follow the link {}: {}; choose another name", path.string(), system_message(errno));
  const fs::path parent = nearest_existing_parent(follow_links(path));
  const bool is_folder = fs::is_directory(parent);
  if (!is_folder || access(parent.c_str(), W_OK | X_OK) != 0) {
    refuse("cannot write in {}: {}; choose another place for {}", parent.string(),
           system_message(is_folder ? errno : ENOTDIR), path.string());
  }
}

void inherit_permissions(const fs::path& file, const fs::path& earlier) {
  struct stat status {};
  if (stat(earlier.c_str(), &status) != 0) return;
  const bool keeps_group = chown(file.c_str(), status.st_uid, status.st_gid) == 0 ||
                           chown(file.c_str(), static_cast<uid_t>(-1), status.st_gid) == 0;
  copy_access_list(file, earlier);
  mode_t mode = status.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  if (!keeps_group) mode &= S_IRWXU | S_IRWXO | (mode & S_IRWXO) << 3;  // Another group gets no more than everyone.
  std::ignore = chmod(file.c_str(), mode);                              // Not every file system has modes.
}

fs::path spare_name(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path spare =
        path.parent_path() / fmt::format("{}-new{}{}", path.stem().string(), number > 1 ? std::to_string(number) : "",
                                         path.extension().string());
    if (std::error_code ignored; !fs::exists(fs::symlink_status(spare, ignored))) return spare;
  }
}

void publish(const fs::path& file, const fs::path& path, bool may_replace) {
  const fs::path target = follow_links(path);
  const fs::path parent = fs::absolute(target).parent_path();
  std::error_code failure;
  fs::create_directories(parent, failure);
  if (!failure && may_replace) {
    inherit_permissions(file, target);
    fs::rename(file, target, failure);
  } else if (!failure && !rename_unless_taken(file, target, failure)) {
    const fs::path spare = spare_name(target);
    publish(file, spare, false);
    throw OutputTaken(path, spare);
  }
  if (failure) fail_to_create(path, failure.message());
  sync_folder(parent);
}

void sync_folder(const fs::path& path) {
  if (const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); folder >= 0) {
    fsync(folder);  // Not every file system can sync a folder, and the result is in place either way.
    close(folder);
  }
}

void fail_to_create(const fs::path& path, const std::string& cause) {
  throw Error(fmt::format("cannot create {}: {}; {}", path.string(), cause, kAdviceOnWriting));
}

}  // namespace spillway::sys
