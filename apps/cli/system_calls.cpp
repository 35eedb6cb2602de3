// The command stands between its libraries and the C library for a few calls whose failure those do not survive. HDF5,
// NetCDF and oneDNN crash when they are refused a little memory, and HDF5 opens no file where there are no locks. A
// program that links libspillway keeps its own allocator.
#include <dlfcn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "apps/job/exit_status.h"
#include "engine/core/units.h"
#include "engine/memory/temporaries.h"

namespace {

/// A larger request may come from a damaged file, which its reader then reports.
constexpr size_t kLargestVitalRequest = 64 * spillway::kMiB;

/// Null while it is being looked for, since the search itself may allocate.
template <auto kReplacement>
auto next_definition(const char* name) {
  static std::atomic<void*> found = nullptr;
  static thread_local bool is_looking = false;
  if (!found.load(std::memory_order_relaxed) && !std::exchange(is_looking, true)) found = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(kReplacement)>(found.load(std::memory_order_relaxed));
}

/// Unwinding would need memory too. Results and checkpoints are whole at any moment, so only temporary files need care.
void end_if_vital(size_t bytes) {
  if (bytes == 0 || bytes > kLargestVitalRequest) return;
  spillway::remove_temporaries();
  for (const char* text : {"spillway: error: ", spillway::kOutOfMemory, "\n"}) std::ignore = std::fputs(text, stderr);
  _exit(spillway::kFailed);
}

template <class Function, class... Arguments>
void* allocate(Function* next, size_t bytes, Arguments... arguments) {
  if (!next) return nullptr;
  void* const memory = next(arguments...);
  if (!memory) end_if_vital(bytes);
  return memory;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" {

void* malloc(size_t bytes) noexcept { return allocate(next_definition<malloc>("malloc"), bytes, bytes); }

void* calloc(size_t count, size_t bytes) noexcept {
  return allocate(next_definition<calloc>("calloc"), count * bytes, count, bytes);
}

void* realloc(void* old, size_t bytes) noexcept {
  return allocate(next_definition<realloc>("realloc"), bytes, old, bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  const int status = next_definition<posix_memalign>("posix_memalign")(memory, alignment, bytes);
  if (status == ENOMEM) end_if_vital(bytes);
  return status;
}

void* mmap(void* place, size_t bytes, int protection, int flags, int descriptor, off_t offset) noexcept {
  void* const memory = next_definition<mmap>("mmap")(place, bytes, protection, flags, descriptor, offset);
  // Drivers try other kinds, and addresses of their own, without needing them.
  const bool is_plain = !place && flags == (MAP_PRIVATE | MAP_ANONYMOUS) && protection != PROT_NONE;
  if (memory == MAP_FAILED && errno == ENOMEM && is_plain) end_if_vital(bytes);
  return memory;
}

int flock(int descriptor, int operation) noexcept {
  const int status = next_definition<static_cast<int (*)(int, int) noexcept>(flock)>("flock")(descriptor, operation);
  return status != 0 && (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) ? 0 : status;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
