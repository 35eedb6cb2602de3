#pragma once

#include <functional>
#include <map>

#include "apps/jobs/common/input_files.h"
#include "engine/memory/host.h"

namespace spillway::jobs {

/// Some files in an order, and what can be known of them without reading them.
class FileSet {
 public:
  /// Names the files, each time that it is called. There may be millions.
  using Lister = std::function<void(const FileVisitor&)>;

  explicit FileSet(Lister list);

  void for_each(const FileVisitor& visit) const { list_(visit); }
  size_t count() const { return count_; }
  size_t bytes() const { return bytes_; }
  /// Reading them takes long enough to be worth avoiding.
  bool is_large() const;
  /// A checksum of their sizes and times, which a copy can keep.
  uint64_t stamps() const { return stamps_; }
  /// A checksum of their `FileVersion`s.
  uint64_t versions() const { return versions_; }
  /// Clocks of file systems are coarse, so a file that has only just changed may change again under the same version.
  bool is_settled() const { return is_settled_; }

 private:
  Lister list_;
  size_t count_ = 0;
  size_t bytes_ = 0;
  uint64_t stamps_ = 0;
  uint64_t versions_ = 0;
  bool is_settled_ = false;
};

/// The checksums of the contents of sets of files. A set is read once, and a large one once in all jobs, since
/// the user's cache keeps its checksum.
class ContentChecksums {
 public:
  explicit ContentChecksums(memory::Host& host) : host_(host) {}

  /// Nothing in a dry run that would have to read a large set.
  std::optional<uint64_t> of(const FileSet& files);

 private:
  uint64_t read(const FileSet& files);

  memory::Host& host_;
  std::map<uint64_t, std::optional<uint64_t>> known_;
};

}  // namespace spillway::jobs
