// Changes what lies behind a program's pages, while their addresses stay the same. Every range is of whole pages, and
// every mapping is private: a write to it never reaches the file, and a forked child keeps what it saw.
#pragma once

#include <vector>

#include "engine/offload/spare_pages.h"
#include "engine/system/file.h"

namespace spillway::offload {

/// Where in a file the contents of some pages are.
struct FilePlace {
  struct Extent {
    uint64_t offset = 0;
    size_t bytes = 0;
  };

  uint64_t offset() const { return extents.front().offset; }

  /// Direct I/O of the contents from byte `first` on.
  void read(size_t first, Bytes pages) const;
  void write(size_t first, Bytes pages) const;

  std::shared_ptr<sys::File> file;
  std::vector<Extent> extents;  ///< In the order of the pages.
};

/// These drop what the pages held. They throw `Error`, and some extents may have been mapped by then.
void map_file(Bytes pages, const FilePlace& place);
void map_zeros(Bytes pages);

/// A private mapping of a file in this process.
struct FileMapping {
  /// Those with these modes, in the order of their addresses.
  static std::vector<FileMapping> all(std::string_view modes = "rw-p");

  Bytes pages;
  uint64_t offset = 0;
  std::string identity;  ///< The file's device and inode.
  std::string path;
};

/// What the pages of a mapping hold in memory.
struct PageCensus {
  static PageCensus of(ConstBytes pages);

  std::vector<size_t> written;  ///< The numbers of those that no longer show the file.
  size_t cached = 0;            ///< How many are the file's own, in the page cache.
};

/// Memory that is filled aside, and then takes the place of a mapping at one stroke.
class Replacement {
 public:
  /// Throws `Error`.
  explicit Replacement(Bytes target);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  Bytes pages() const { return pages_; }
  void use(SparePages& spare) { recycled_ = spare.give_to(pages_); }
  /// It first takes over what was written to the target, which must be frozen.
  void commit();

 private:
  Bytes target_;
  Bytes reserved_;
  Bytes pages_;
  Bytes recycled_;
  size_t moved_ = 0;
};

}  // namespace spillway::offload
