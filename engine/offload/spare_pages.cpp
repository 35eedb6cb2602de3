#include "engine/offload/spare_pages.h"

#include <sys/mman.h>

namespace spillway::offload {
namespace {

/// Its old address stays mapped, so that no other thread is given it.
bool move_huge_page(std::byte* from, std::byte* to) {
  return mremap(from, kHugePageBytes, kHugePageBytes, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) !=
         MAP_FAILED;
}

}  // namespace

Bytes huge_pages_in(Bytes range) {
  const size_t skipped = std::min(-reinterpret_cast<uintptr_t>(range.data()) % kHugePageBytes, range.size());
  return range.subspan(skipped, (range.size() - skipped) / kHugePageBytes * kHugePageBytes);
}

SparePages::SparePages(size_t most_bytes) : reserved_(most_bytes), stack_(huge_pages_in(reserved_.bytes())) {}

void SparePages::take_from(Bytes dead) {
  const Bytes pages = huge_pages_in(dead);
  const std::lock_guard lock(mutex_);
  for (size_t at = 0; at < pages.size() && bytes_ < stack_.size(); at += kHugePageBytes) {
    if (move_huge_page(&pages[at], &stack_[bytes_])) bytes_ += kHugePageBytes;
  }
}

Bytes SparePages::give_to(Bytes unused) {
  const Bytes pages = huge_pages_in(unused);
  const std::lock_guard lock(mutex_);
  size_t given = 0;
  for (; given < pages.size() && bytes_ > 0; given += kHugePageBytes, bytes_ -= kHugePageBytes) {
    if (!move_huge_page(&stack_[bytes_ - kHugePageBytes], &pages[given])) break;
  }
  return pages.first(given);
}

size_t SparePages::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void SparePages::shrink_to(size_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes = bytes / kHugePageBytes * kHugePageBytes;
  if (bytes >= bytes_) return;
  madvise(&stack_[bytes], bytes_ - bytes, MADV_DONTNEED);
  bytes_ = bytes;
}

}  // namespace spillway::offload
