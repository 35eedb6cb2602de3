// Makes one call of a program fail, when it is loaded with LD_PRELOAD. FAULT=POINT:N:EFFECT picks the Nth call of a
// kind, and FAULT_LASTS makes all later ones fail too. EFFECT is an errno, or 0 for half a transfer. File calls count
// only for files under FAULT_FOLDER. At its end the program writes the number of such calls to FAULT_COUNT.
// With FAULT_TOLL=OFFSET:PATH, each write at that offset of any file waits until it can remove a file at PATH.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>

// The names and parameters are the C library's.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,cert-dcl50-cpp,readability-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(size_t bytes);
extern "C" void* __libc_calloc(size_t count, size_t bytes);
extern "C" void* __libc_realloc(void* old, size_t bytes);

namespace {

using Main = int (*)(int, char**, char**);

std::string_view chosen_point;
std::string_view folder;
long chosen_call = 0;
int effect = 0;
bool lasts = false;
std::atomic<long> calls = 0;
Main program_main = nullptr;

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool is_ours(int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 4096> path{};
  std::ignore = std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return readlink(link.data(), path.data(), path.size() - 1) > 0 && std::string_view(path.data()).starts_with(folder);
}

bool strikes(std::string_view point, int descriptor = -1) {
  if (point != chosen_point || (descriptor >= 0 && !is_ours(descriptor))) return false;
  const long call = ++calls;
  if (call != chosen_call && !(lasts && call > chosen_call)) return false;
  errno = effect;
  return true;
}

/// Makes the call with the count that is left of it, or fails.
template <class Call>
ssize_t transfer(std::string_view point, int descriptor, size_t bytes, Call call) {
  if (!strikes(point, descriptor)) return call(bytes);
  return effect == 0 ? call((bytes + 1) / 2) : -1;
}

void pay_toll(off_t offset) {
  static const char* const toll = std::getenv("FAULT_TOLL");
  char* colon = nullptr;
  if (!toll || std::strtol(toll, &colon, 10) != offset) return;
  while (unlink(colon + 1) != 0) usleep(1000);
}

int armed_main(int count, char** arguments, char** environment) {
  if (char* const fault = std::getenv("FAULT")) {
    char* const colon = std::strchr(fault, ':');
    char* rest = nullptr;
    chosen_call = std::strtol(colon + 1, &rest, 10);
    effect = static_cast<int>(std::strtol(rest + 1, nullptr, 10));
    lasts = std::getenv("FAULT_LASTS") != nullptr;
    folder = std::getenv("FAULT_FOLDER");
    chosen_point = {fault, colon};
  }
  std::ignore = std::atexit([] {  // Python never returns from its `main`.
    chosen_point = {};
    if (const char* const path = std::getenv("FAULT_COUNT")) dprintf(creat(path, 0600), "%ld", calls.load());
  });
  const int status = program_main(count, arguments, environment);
  chosen_point = {};
  return status;
}

}  // namespace

extern "C" {

/// Faults begin with `main`, since a program can do nothing about those before.
int __libc_start_main(Main main, int count, char** arguments, Main init, void (*fini)(), void (*unload)(),
                      void* stack) {
  program_main = main;
  return real<decltype(__libc_start_main)>("__libc_start_main")(armed_main, count, arguments, init, fini, unload,
                                                                stack);
}

void* malloc(size_t bytes) noexcept { return strikes("malloc") ? nullptr : __libc_malloc(bytes); }

void* calloc(size_t count, size_t bytes) noexcept { return strikes("malloc") ? nullptr : __libc_calloc(count, bytes); }

void* realloc(void* old, size_t bytes) noexcept {
  return bytes > 0 && strikes("malloc") ? nullptr : __libc_realloc(old, bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  static auto* const next = real<decltype(posix_memalign)>("posix_memalign");
  return strikes("malloc") ? ENOMEM : next(memory, alignment, bytes);
}

void* mmap(void* place, size_t bytes, int protection, int flags, int descriptor, off_t offset) noexcept {
  static auto* const next = real<decltype(mmap)>("mmap");
  return strikes("mmap") ? MAP_FAILED : next(place, bytes, protection, flags, descriptor, offset);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*), void* argument) noexcept {
  static auto* const next = real<decltype(pthread_create)>("pthread_create");
  return strikes("thread") ? effect : next(thread, attributes, body, argument);
}

ssize_t read(int descriptor, void* out, size_t bytes) {
  static auto* const next = real<decltype(read)>("read");
  return transfer("read", descriptor, bytes, [&](size_t count) { return next(descriptor, out, count); });
}

ssize_t pread(int descriptor, void* out, size_t bytes, off_t offset) {
  static auto* const next = real<decltype(pread)>("pread");
  return transfer("read", descriptor, bytes, [&](size_t count) { return next(descriptor, out, count, offset); });
}

ssize_t pread64(int descriptor, void* out, size_t bytes, off_t offset) { return pread(descriptor, out, bytes, offset); }

ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  static auto* const next = real<decltype(pwrite)>("pwrite");
  pay_toll(offset);
  return transfer("write", descriptor, bytes, [&](size_t count) { return next(descriptor, data, count, offset); });
}

ssize_t pwrite64(int descriptor, const void* data, size_t bytes, off_t offset) {
  return pwrite(descriptor, data, bytes, offset);
}

// These move their first part alone, as they may.

ssize_t preadv(int descriptor, const iovec* parts, int /*count*/, off_t offset) {
  return pread(descriptor, parts->iov_base, parts->iov_len, offset);
}

ssize_t pwritev(int descriptor, const iovec* parts, int /*count*/, off_t offset) {
  return pwrite(descriptor, parts->iov_base, parts->iov_len, offset);
}

int ftruncate(int descriptor, off_t bytes) noexcept {
  return strikes("resize", descriptor) ? -1 : real<decltype(ftruncate)>("ftruncate")(descriptor, bytes);
}

int ftruncate64(int descriptor, off_t bytes) noexcept { return ftruncate(descriptor, bytes); }

int fsync(int descriptor) { return strikes("fsync", descriptor) ? -1 : real<decltype(fsync)>("fsync")(descriptor); }

int fdatasync(int descriptor) { return fsync(descriptor); }

int syncfs(int descriptor) noexcept {
  return strikes("fsync", descriptor) ? -1 : real<decltype(syncfs)>("syncfs")(descriptor);
}

int mkdir(const char* path, mode_t mode) noexcept { return strikes("mkdir") ? -1 : mkdirat(AT_FDCWD, path, mode); }

int link(const char* from, const char* to) noexcept {
  return strikes("link") ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  if (strikes("exchange") || strikes("rename")) return -1;
  return real<decltype(renameat2)>("renameat2")(from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept {
  return strikes("rename") ? -1 : real<decltype(rename)>("rename")(from, to);
}

int flock(int descriptor, int operation) noexcept {
  return strikes("lock") ? -1 : real<decltype(flock)>("flock")(descriptor, operation);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const auto mode = va_arg(rest, mode_t);
  va_end(rest);
  const bool is_ours = path[0] != '/' || std::string_view(path).starts_with(folder);
  if ((flags & O_DIRECT) != 0 ? strikes("direct") : is_ours && strikes("open")) return -1;
  return openat(AT_FDCWD, path, flags, mode);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,cert-dcl50-cpp,readability-inconsistent-declaration-parameter-name)
