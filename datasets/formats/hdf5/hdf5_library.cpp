#include "datasets/formats/hdf5/hdf5_library.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "datasets/formats/hdf5/hdf5_filters.h"

namespace spillway::formats::hdf5 {

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  // The library's clean-up at exit can crash after a failed call.
  [[maybe_unused]] static const herr_t no_clean_up = H5dont_atexit();
  [[maybe_unused]] static const bool has_filters = (register_filters(), true);
  // A thread-safe build keeps this setting for each thread.
  [[maybe_unused]] thread_local const herr_t silent = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

void do_without_missing_locks(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  if (flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno != EWOULDBLOCK) setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  close(descriptor);
}

std::string last_error() {
  std::string innermost;
  const H5E_walk2_t keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &innermost);
  std::erase(innermost, '\n');
  return innermost.empty() ? "no reason is given" : innermost;
}

Handle::~Handle() {
  if (id_ < 0) return;
  const auto held = lock();
  H5Idec_ref(id_);
}

}  // namespace spillway::formats::hdf5
