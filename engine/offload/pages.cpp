#include "engine/offload/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <vector>

#include "engine/offload/freeze.h"

namespace spillway::offload {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
/// The heap may grow longer than memory, and a fork fails if so much of it has been reserved.
constexpr int kPrivate = MAP_PRIVATE | MAP_NORESERVE;

/// Cuts `pages`, which begin at byte `first` of the place, where its extents end.
template <class Visitor>
void visit_extents(const FilePlace& place, size_t first, Bytes pages, Visitor visitor) {
  for (const FilePlace::Extent& extent : place.extents) {
    const Bytes part = pages.first(std::min(pages.size(), left_over(extent.bytes, first)));
    if (!part.empty()) visitor(extent.offset + first, part);
    first = left_over(first, extent.bytes);
    pages = pages.subspan(part.size());
  }
}

}  // namespace

void FilePlace::read(size_t first, Bytes pages) const {
  visit_extents(*this, first, pages, [&](uint64_t at, Bytes part) { file->read_pages(at, part); });
}

void FilePlace::write(size_t first, Bytes pages) const {
  visit_extents(*this, first, pages, [&](uint64_t at, Bytes part) { file->write_pages(at, part); });
}

void map_file(Bytes pages, const FilePlace& place) {
  visit_extents(place, 0, pages, [&](uint64_t at, Bytes part) {
    if (mmap(part.data(), part.size(), kReadWrite, kPrivate | MAP_FIXED, place.file->descriptor(),
             static_cast<off_t>(at)) == MAP_FAILED)
      fail_to_map();
  });
}

void map_zeros(Bytes pages) {
  if (mmap(pages.data(), pages.size(), kReadWrite, kPrivate | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
    fail_to_map();
  madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
}

std::vector<FileMapping> FileMapping::all(std::string_view modes) {
  std::vector<FileMapping> found;
  std::ifstream table("/proc/self/maps");
  for (std::string line; std::getline(table, line);) {
    const size_t path = line.find('/');
    if (path == std::string::npos || line.compare(line.find(' ') + 1, modes.size(), modes) != 0) continue;
    std::istringstream words(line);
    uintptr_t first = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::string skipped;
    std::string inode;
    FileMapping& one = found.emplace_back();
    words >> std::hex >> first >> dash >> end >> skipped >> one.offset >> one.identity >> inode;
    one.pages = {reinterpret_cast<std::byte*>(first), end - first};  // NOLINT(performance-no-int-to-ptr)
    one.identity += " " + inode;
    one.path = line.substr(path);
  }
  return found;
}

PageCensus PageCensus::of(ConstBytes pages) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  // A page that cannot be examined is taken to have been written, which is safe.
  std::vector<uint64_t> entries(pages.size() / kPageBytes, kPresent);
  if (const int table = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC); table >= 0) {
    const auto first = static_cast<off_t>(reinterpret_cast<uintptr_t>(pages.data()) / kPageBytes * sizeof(uint64_t));
    [[maybe_unused]] const ssize_t bytes = pread(table, entries.data(), entries.size() * sizeof(uint64_t), first);
    close(table);
  }
  PageCensus census;
  for (size_t page = 0; page < entries.size(); ++page) {
    if ((entries[page] & kOfFile) != 0) {
      ++census.cached;
    } else if ((entries[page] & (kPresent | kSwapped)) != 0) {
      census.written.push_back(page);
    }
  }
  return census;
}

Replacement::Replacement(Bytes target) : target_(target) {
  const size_t bytes = target.size() + kHugePageBytes;
  void* const start = mmap(nullptr, bytes, kReadWrite, kPrivate | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_to_map();
  reserved_ = {static_cast<std::byte*>(start), bytes};
  // Huge pages move whole only between addresses that are aligned alike.
  const size_t shift =
      (reinterpret_cast<uintptr_t>(target.data()) - reinterpret_cast<uintptr_t>(start)) % kHugePageBytes;
  pages_ = reserved_.subspan(shift, target.size());
  madvise(pages_.data(), pages_.size(), MADV_HUGEPAGE);
}

Replacement::~Replacement() {
  // Once the pages have moved, another thread may be given their addresses.
  for (const Bytes part :
       {Bytes(reserved_.begin(), pages_.begin()), Bytes(pages_.end(), reserved_.end()), pages_.subspan(moved_)}) {
    if (!part.empty()) munmap(part.data(), part.size());
  }
}

void Replacement::commit() {
  for (const size_t page : PageCensus::of(target_).written)
    std::memcpy(&pages_[page * kPageBytes], &target_[page * kPageBytes], kPageBytes);
  // Each recycled page is a mapping of its own, and a call moves only one.
  const size_t first = recycled_.empty() ? pages_.size() : recycled_.data() - pages_.data();
  while (moved_ < pages_.size()) {
    const bool is_recycled = moved_ >= first && moved_ < first + recycled_.size();
    const size_t bytes = is_recycled ? kHugePageBytes : (moved_ < first ? first : pages_.size()) - moved_;
    if (mremap(&pages_[moved_], bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, &target_[moved_]) == MAP_FAILED)
      fail_to_map();
    moved_ += bytes;
  }
}

}  // namespace spillway::offload
