#pragma once

#include <mutex>

#include "datasets/formats/zarr/zarr_array.h"

namespace spillway::formats::zarr {

/// Finds, reads and decodes the chunks of an array, from any thread. It throws `InputError`.
class ChunkFiles {
 public:
  struct Stored {
    std::shared_ptr<sys::File> file;
    uint64_t offset;
    uint64_t bytes;
  };

  ChunkFiles(std::shared_ptr<const ArrayFolder> folder, sys::Traffic& traffic);

  /// The length of each of the two buffers that `decode` needs for a chunk of at most so many bytes.
  static size_t buffer_bytes(size_t chunk_bytes);

  /// Nothing if the chunk that begins at `place` was never written.
  std::optional<Stored> find(const Box& place);
  /// To somewhere in `buffer`, which is aligned to a page and has two pages to spare.
  static Bytes read(const Stored& stored, Bytes buffer);
  /// To somewhere in one half of `buffers`.
  Bytes decode(const Stored& stored, Bytes buffers) const;

  /// A store that is being written anew lacks chunks, which would pass for ones that were never written.
  void require_unchanged() const {
    folder_->stamp.require_unchanged(sys::FileStamp::of(folder_->document), folder_->label);
  }
  [[noreturn]] static void refuse_corrupt(const Stored& stored);

 private:
  void require_older(const std::filesystem::path& path, const sys::FileStamp& stamp) const;
  std::optional<Stored> find_in_shard(std::shared_ptr<sys::File> file, int64_t number);
  void verify_index(const sys::File& file, uint64_t start);

  std::shared_ptr<const ArrayFolder> folder_;
  const Layout& layout_;
  sys::Traffic& traffic_;
  std::mutex mutex_;
  std::set<std::string> verified_;  // The shards whose index has been compared with its checksum.
};

/// The CRC-32C of a part of a file.
uint32_t checksum_of(const sys::File& file, uint64_t start, uint64_t bytes);

}  // namespace spillway::formats::zarr
