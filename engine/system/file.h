#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "engine/core/bytes.h"
#include "engine/core/units.h"
#include "engine/system/traffic.h"

namespace spillway::sys {

/// Tells one state of a file from another, short of reading it.
struct FileStamp {
  /// All zeros if there is no such file.
  static FileStamp of(const std::filesystem::path& path);

  /// Throws `InputError` if `later` differs.
  void require_unchanged(const FileStamp& later, const std::string& label) const;

  bool operator==(const FileStamp&) const = default;

  /// For a list of millions, which has no room for more.
  uint32_t digest() const;

  int64_t bytes = 0;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
};

/// Tells files and their states apart even where a program has set their times, as archivers do. A copy has another,
/// and so has a file that was renamed or given another mode.
struct FileVersion {
  /// All zeros if there is no such file.
  static FileVersion of(const std::filesystem::path& path);

  FileStamp stamp;
  uint64_t inode = 0;
  int64_t change_seconds = 0;  ///< The inode's time of change, which no program can choose.
  int64_t change_nanoseconds = 0;
};

// Unlike those of `std::filesystem`, these never throw.
bool is_there(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
bool is_plain_file(const std::filesystem::path& path);

/// `verb` is "changed" or the like.
[[noreturn]] void refuse_changed_input(const std::string& label, std::string_view verb);

/// An open file, read and written by position from any thread. Bulk transfers bypass the page cache, so that it
/// does not become a tier outside the budget.
class File {
 public:
  /// Opens a user's file read-only. Throws `InputError`, as does any read after the file has changed.
  static std::shared_ptr<File> open_input(const std::filesystem::path& path, Traffic& traffic);

  /// All of a small input, or nothing if it is longer than `most_bytes`.
  static std::optional<std::string> read_whole(const std::filesystem::path& path, size_t most_bytes);

  /// Creates a file without a name in `directory`, so that no crash can leave it behind.
  static std::shared_ptr<File> create_scratch(const std::filesystem::path& directory, Traffic& traffic);

  /// Takes over `descriptor`. Messages call the file `label`, and end in `write_advice` when a write fails.
  File(int descriptor, std::string label, std::string write_advice, Traffic& traffic);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& label() const { return label_; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const;
  FileStamp stamp() const;
  /// What is added reads as zeros, and takes no space until it is written.
  void resize(uint64_t bytes);
  Traffic& traffic() const { return traffic_; }

  /// Through the page cache, for headers and short strided runs. Reading past the end throws.
  void read(uint64_t offset, Bytes out) const;
  void write(uint64_t offset, ConstBytes data);

  /// The same for a long series of small reads, whose pages are dropped from the cache now and then.
  void read_through(uint64_t offset, Bytes out) const;

  /// Counts bytes that a library read from this file, and drops its cached pages now and then.
  void count_cached_read(size_t bytes) const;

  /// The same for bytes that a library wrote, which are flushed first.
  void count_cached_write(size_t bytes);

  /// Direct I/O. The offset, address and length are multiples of `kPageBytes`.
  void read_pages(uint64_t offset, Bytes out) const;
  void write_pages(uint64_t offset, ConstBytes data);
  /// The same for parts that follow each other in a scratch file.
  void read_pages(uint64_t offset, std::span<const Bytes> parts) const;
  void write_pages(uint64_t offset, std::span<const Bytes> parts);

  /// Direct I/O of any range, by way of `bounce`: page-aligned, and at least a page long. `out` may be where in
  /// `bounce` the range lands, if that holds all its pages.
  void read_bulk(uint64_t offset, Bytes out, Bytes bounce) const;

  /// A length for `bounce` with which `bytes` take one read, or a few large ones.
  static size_t bounce_bytes(size_t bytes);

  /// Makes the contents durable and closes the file, reporting what either step finds.
  void sync_and_close();

 private:
  void open_direct(int flags);
  void require_unchanged() const;
  void drop_cached_pages() const;
  void limit_cached_reads(size_t bytes) const;
  void limit_cached_writes();
  size_t read_some(uint64_t offset, Bytes out, bool direct) const;
  /// Where this fails, moving the parts one by one finds out why.
  bool moves_at_once(uint64_t offset, std::span<const Bytes> parts, bool writes) const;
  void write_all(uint64_t offset, ConstBytes data, bool direct);
  [[noreturn]] void fail_short() const;
  [[noreturn]] void fail_write() const;

  int descriptor_;
  int direct_descriptor_ = -1;
  mutable std::atomic<bool> direct_works_{false};
  std::atomic<uint64_t> unflushed_{0};
  std::atomic<uint64_t> on_their_way_{0};
  mutable std::atomic<uint64_t> read_into_cache_{0};
  std::optional<FileStamp> first_stamp_;  // Of an input.
  std::string label_;
  std::string write_advice_;
  Traffic& traffic_;
};

}  // namespace spillway::sys
