#include "engine/system/scratch.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "engine/core/refusal.h"
#include "engine/system/file.h"
#include "engine/system/machine.h"

namespace spillway::sys {
namespace {

bool is_writable_folder(const std::filesystem::path& directory) {
  return is_folder(directory) && access(directory.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

bool is_ram_backed(const std::filesystem::path& directory) {
  struct statfs status {};
  return statfs(directory.c_str(), &status) == 0 && (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC);
}

std::optional<size_t> free_space(const std::filesystem::path& directory) {
  std::error_code failure;
  const std::filesystem::space_info space = std::filesystem::space(directory, failure);
  return failure || space.capacity == 0 ? std::nullopt : std::optional<size_t>(space.available);
}

bool on_same_disk(const std::filesystem::path& one, const std::filesystem::path& other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

std::filesystem::path cache_folder(const std::string& program) {
  if (const std::string own = environment_variable("XDG_CACHE_HOME"); !own.empty()) return own + "/" + program;
  const std::string home = environment_variable("HOME");
  return home.empty() ? home : home + "/.cache/" + program;
}

std::filesystem::path choose_scratch(const std::filesystem::path& asked) {
  if (!asked.empty()) {
    if (is_writable_folder(asked)) return asked;
    refuse("``scratch={}`` is not a folder that you can write in; create it or choose another", asked.string());
  }
  const std::vector<std::string> candidates{environment_variable("SLURM_TMPDIR"), environment_variable("TMPDIR"),
                                            "/var/tmp", "/tmp", "."};
  for (const std::string& candidate : candidates) {
    if (is_writable_folder(candidate) && !is_ram_backed(candidate)) return candidate;
  }
  return "/var/tmp";  // A job that never spills needs none, and one that does is told why this fails.
}

}  // namespace spillway::sys
