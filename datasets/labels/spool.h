#pragma once

#include <array>
#include <mutex>

#include "datasets/labels/stored_array.h"
#include "engine/memory/host.h"
#include "engine/system/file.h"

namespace spillway::labels {

/// Keeps the values of coordinates when their files are closed: the first in memory, and the rest in scratch. It
/// lives as long as any of them, which may be longer than its job.
class Spool : public std::enable_shared_from_this<Spool> {
 public:
  explicit Spool(std::filesystem::path scratch) : scratch_(std::move(scratch)) {}

  Values keep(const Values& values);
  /// Reads each chunk once.
  Values keep(StoredArray& array, memory::Host& host);

 private:
  /// Each number takes one, as a double or a 64-bit integer.
  using Word = std::array<std::byte, 8>;
  struct Page {
    int64_t number = -1;
    std::vector<Word> words;
  };

  Values reserve(const Shape& shape, ElementType type, int64_t& first);
  void write(int64_t first, ElementType type, const std::byte* stored, int64_t count);
  Word read(int64_t index);

  std::filesystem::path scratch_;
  std::mutex mutex_;
  int64_t count_ = 0;
  std::vector<Word> head_;
  sys::Traffic uncounted_;
  std::shared_ptr<sys::File> tail_;
  std::array<Page, 8> pages_;
};

}  // namespace spillway::labels
