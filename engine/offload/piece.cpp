#include "engine/offload/piece.h"

#include <sys/mman.h>
#include <xxhash.h>

#include <utility>

#include "engine/offload/freeze.h"
#include "engine/offload/heap.h"

namespace spillway::offload {

bool Piece::equals_copy() const {
  if (!copy || !checksum || XXH3_64bits(pages.data(), pages.size()) != *checksum) return false;
  copy->file->read(0, {});  // It throws if a user's file has changed.
  return true;
}

bool Piece::evict(SpillFile& spill) {
  const Freeze frozen(pages);
  const bool is_dirty = !equals_copy();
  if (is_dirty) {
    copy.reset();  // A forked child may be reading the old slot, so that is never written again.
    checksum.reset();
    copy = spill.take(pages.size());
    copy->write(0, pages);
  }
  has_moved = true;
  try {
    map_file(pages, *copy);
  } catch (const Error&) {
    if (copy->extents.size() > 1) spill.keep(*copy);  // Some of the pages may show it.
    throw;
  }
  shown = copy;
  return is_dirty;
}

void Piece::fetch(SparePages& spare) {
  Replacement fresh(pages);
  fresh.use(spare);
  shown->read(0, fresh.pages());
  if (std::exchange(copy, shown) != shown || !checksum) checksum = XXH3_64bits(fresh.pages().data(), pages.size());
  const Freeze frozen(pages);
  fresh.commit();
  shown.reset();
  has_moved = true;
}

PageCensus Piece::shed() const {
  PageCensus census = PageCensus::of(pages);
  if (census.cached == 0 || !census.written.empty()) return census;
  const Freeze frozen(pages);
  census = PageCensus::of(pages);
  if (census.written.empty()) madvise(pages.data(), pages.size(), MADV_DONTNEED);
  return census;
}

std::shared_ptr<const FilePlace> Piece::give_back(SparePages* spare) {
  if (!origin) {
    if (spare && !shown) spare->take_from(pages);
    // The ends are worth keeping, since they would come back in small pages.
    const Bytes emptied = has_moved || !Heap::can_trim(pages) ? pages : (spare ? huge_pages_in(pages) : Bytes());
    if (!emptied.empty()) map_zeros(emptied);
    return nullptr;
  }
  if (shown) return shown == origin ? nullptr : shown;
  const Freeze frozen(pages);
  if (copy == origin && equals_copy()) map_file(pages, *origin);
  return nullptr;
}

}  // namespace spillway::offload
