#pragma once

#include <pthread.h>

#include <functional>
#include <future>
#include <system_error>

#include "engine/core/error.h"
#include "engine/core/units.h"

namespace spillway::sys {

inline constexpr const char* kOutOfThreads =
    "the system refused another thread; lower ``threads``, or raise 'ulimit -u' and 'ulimit -v'";

class ThreadRefused : public Error {
 public:
  ThreadRefused() : Error(kOutOfThreads) {}
};

/// Like `std::jthread`, whose stack of 8 MiB cannot be changed, and counts in full against `ulimit -v`.
class Thread {
 public:
  static constexpr size_t kStackBytes = 2 * kMiB;

  /// Of the threads that libraries start, which follows `ulimit -s`.
  static size_t default_stack_bytes();

  /// `body` must not throw. Throws `ThreadRefused`.
  explicit Thread(std::function<void()> body);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

 private:
  std::function<void()> body_;
  pthread_t id_{};
};

/// How many of `wanted` more threads, with the usual stack, the system lets run at once.
int probe_threads(int wanted);

/// Runs `body` on a new thread with the usual stack, and returns its future. Throws `ThreadRefused`.
template <class Body>
auto start_async(Body body) {
  try {
    return std::async(std::launch::async, std::move(body));
  } catch (const std::system_error&) {
    throw ThreadRefused();
  }
}

}  // namespace spillway::sys
