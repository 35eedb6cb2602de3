#include "engine/offload/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "engine/core/error.h"
#include "engine/offload/pages.h"

namespace spillway::offload {
namespace {

/// Of the 64 MiB by which a process may exceed its budget. The rest is for this library, which takes about 17 MiB, and
/// for what comes and goes between two readings.
constexpr int64_t kHeapAllowance = 28 * kMiB;
constexpr int64_t kLeastToTrim = 4 * kMiB;
/// Each recycled page is a mapping, and a process has only some 65,000 of those.
constexpr size_t kMostToRecycle = 16 * kGiB;

std::byte* heap_end() {
  auto* const end = static_cast<std::byte*>(sbrk(0));
  return end - reinterpret_cast<uintptr_t>(end) % kPageBytes;
}

/// Much of the libraries' code ran only while they were loaded. What runs again comes back from the page cache.
void unmap_idle_code() {
  for (const FileMapping& code : FileMapping::all("r-xp")) {
    if (PageCensus::of(code.pages).written.empty()) madvise(code.pages.data(), code.pages.size(), MADV_DONTNEED);
  }
}

}  // namespace

Heap::Heap(size_t ram, size_t held)
    : ram_(static_cast<int64_t>(ram)),
      spare_(ram <= kMostToRecycle ? ram / 2 : 0),
      statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)),
      baseline_(measure().resident - static_cast<int64_t>(held)),
      advised_end_(heap_end()) {
  if (statm_ < 0) throw Error("cannot read /proc/self/statm; mount /proc, or raise 'ulimit -n'");
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

Heap::~Heap() {
  close(statm_);
  restore_malloc();
  malloc_trim(0);
}

void Heap::restore_malloc() {
  // These are what malloc arrives at by itself, once it has served large blocks.
  mallopt(M_MMAP_MAX, 65536);
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 64 * kMiB);
}

Heap::Reading Heap::measure() const {
  std::array<char, 128> text{};
  if (pread(statm_, text.data(), text.size() - 1, 0) <= 0) return {};
  char* next = text.data();
  const auto bytes = [&] { return std::strtoll(next, &next, 10) * static_cast<int64_t>(kPageBytes); };
  bytes();  // The address space.
  return {bytes(), bytes()};
}

size_t Heap::lost_bytes() const {
  // A program that holds far more than tensors cannot be brought within the budget, so it is not made to thrash.
  return std::clamp<int64_t>(overhead_ - kHeapAllowance, 0, ram_ / 2);
}

size_t Heap::limit(size_t workspace) const {
  const int64_t left = std::max(ram_ + kHeapAllowance - overhead_, ram_ / 2) - static_cast<int64_t>(workspace);
  return left_over(std::clamp<int64_t>(left, 0, ram_), lent_ + promised_);
}

void Heap::make_room(size_t present, size_t fetching, size_t made) {
  present += lent_;
  made += promised_;
  const auto others = [&] { return measure().resident - baseline_ - static_cast<int64_t>(present + spare_.bytes()); };
  // Fetches are sure to take spare pages. Results may not, so they need room besides.
  const int64_t room = ram_ + kHeapAllowance - static_cast<int64_t>(present + made);
  int64_t found = others();
  if (found >= overhead_ + kLeastToTrim && found + static_cast<int64_t>(std::max(fetching, spare_.bytes())) > room) {
    malloc_trim(0);
    if (others() > kHeapAllowance / 2 && !std::exchange(has_unmapped_code_, true)) unmap_idle_code();
    overhead_ = found = others();
    advised_end_ = std::min(advised_end_, heap_end());
  }
  overhead_ = std::min(overhead_, found);
  spare_.shrink_to(std::max<int64_t>(room - found, 0));
}

void Heap::expect(size_t bytes, bool is_scarce) {
  constexpr size_t kForAlignment = 112;  // What glibc adds to align a block to 64 bytes.
  is_scarce_ = is_scarce;
  if (bytes < kHugePageBytes) return;
  // The result is likely to be given this very block. If the heap grows for it, that is advised before its first use.
  const std::unique_ptr<void, decltype(&std::free)> block(std::malloc(bytes + kForAlignment), std::free);
  std::byte* const end = heap_end();
  if (end > advised_end_) madvise(advised_end_, end - advised_end_, MADV_HUGEPAGE);
  advised_end_ = end;
  if (!block || !is_scarce) return;
  // The ends of earlier tensors have cut it into mappings that are too short for huge pages.
  const Bytes pages = huge_pages_in({static_cast<std::byte*>(block.get()), bytes});
  if (const Bytes rest = pages.subspan(spare_.give_to(pages).size()); !rest.empty()) map_zeros(rest);
}

bool Heap::can_trim(ConstBytes pages) { return pages.data() < heap_end(); }

}  // namespace spillway::offload
