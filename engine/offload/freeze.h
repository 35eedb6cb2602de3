#pragma once

#include "engine/core/bytes.h"

namespace spillway::offload {

/// Keeps whole pages from changing while they are replaced. Any thread may read them. One that writes, by whatever
/// pointer, waits in a handler of SIGSEGV until the freeze has ended; a system call that writes fails with EFAULT.
/// All other faults go on to the handler that was there before.
class Freeze {
 public:
  /// Throws `Error`.
  explicit Freeze(Bytes pages);
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;
  ~Freeze();

 private:
  Bytes pages_;
};

/// Throws the `Error` for a call of mmap, mremap or mprotect that has just failed.
[[noreturn]] void fail_to_map();

}  // namespace spillway::offload
