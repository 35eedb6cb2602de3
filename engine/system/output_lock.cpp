#include "engine/system/output_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "engine/core/refusal.h"
#include "engine/system/publishing.h"

namespace spillway::sys {
namespace {

namespace fs = std::filesystem;

fs::path lock_file_for(const fs::path& result) {
  constexpr size_t kLongestName = 200;
  std::error_code failure;
  fs::path real = fs::weakly_canonical(fs::absolute(follow_links(result)), failure);
  if (failure) real = fs::absolute(result);
  if (!real.has_filename()) real = real.parent_path();
  if (fs::is_directory(real, failure) && access(real.parent_path().c_str(), W_OK) != 0) return real / ".spillway-lock";
  return real.parent_path() / (".spillway-lock-" + real.filename().string().substr(0, kLongestName));
}

bool is_named(int descriptor, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

std::unique_ptr<OutputLock> OutputLock::try_take(const fs::path& result) {
  auto held = std::make_unique<OutputLock>(lock_file_for(result));
  return held->lock() ? std::move(held) : nullptr;
}

std::unique_ptr<OutputLock> OutputLock::take(const fs::path& result) {
  if (std::unique_ptr<OutputLock> held = try_take(result)) return held;
  refuse("another process is writing {}; wait for it to end, or choose another ``out``", result.string());
}

bool OutputLock::lock() {
  existing_parent_ = nearest_existing_parent(file_);
  // A holder that is leaving may remove the file, or its folder, between any two of these calls.
  for (;;) {
    std::error_code failure;
    fs::create_directories(file_.parent_path(), failure);
    const int descriptor = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == ENOENT && !failure && !fs::exists(file_.parent_path(), failure)) continue;
    if (descriptor < 0) {
      refuse("cannot write in {}: {}; choose another place for the result", file_.parent_path().string(),
             failure ? failure.message() : system_message(errno));
    }
    const bool is_taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && is_named(descriptor, file_)) {
      descriptor_ = descriptor;
      listing_.emplace(file_);
      return true;
    }
    close(descriptor);
    if (is_taken) return false;
  }
}

OutputLock::~OutputLock() {
  if (descriptor_ < 0) return;
  unlink(file_.c_str());
  listing_.reset();
  close(descriptor_);
  fs::path folder = file_.parent_path();
  while (folder != existing_parent_ && rmdir(folder.c_str()) == 0) folder = folder.parent_path();
}

}  // namespace spillway::sys
