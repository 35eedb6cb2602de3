#pragma once

#include <mutex>

#include "engine/core/units.h"
#include "engine/memory/host_buffer.h"

namespace spillway::offload {

inline constexpr size_t kHugePageBytes = 2 * kMiB;

/// The part that is whole huge pages.
Bytes huge_pages_in(Bytes range);

/// Huge pages of tensors that have died, on their way to others. Moving one costs a fraction of what the kernel takes
/// to clear a new one. Any thread may use it. Where the kernel cannot move pages, it stays empty.
class SparePages {
 public:
  explicit SparePages(size_t most_bytes);

  /// Takes what it has room for, of the huge pages within memory that nobody needs any more.
  void take_from(Bytes dead);
  /// Puts what it has behind the first huge pages within such memory, and returns where those are.
  Bytes give_to(Bytes unused);

  size_t bytes() const;
  void shrink_to(size_t bytes);

 private:
  memory::Mapping reserved_;
  Bytes stack_;
  mutable std::mutex mutex_;
  size_t bytes_ = 0;
};

}  // namespace spillway::offload
