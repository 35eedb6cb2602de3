#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/core/bytes.h"

namespace spillway::offload {

/// The address of the object that owns a tensor's memory, which in PyTorch is a `c10::StorageImpl`.
using Owner = const uintptr_t*;

/// What an owner says of its memory. A program can resize or swap that without an operation, so this is read again
/// before any page is touched.
struct StorageHeader {
  uintptr_t data = 0;
  uintptr_t deleter = 0;
  uintptr_t context = 0;  ///< What the deleter is given.
  size_t bytes = 0;

  bool operator==(const StorageHeader&) const = default;
};

/// Where those words lie. It is found from an example, so no header file of PyTorch is needed.
class StorageLayout {
 public:
  /// The example is fresh from the allocator. Nothing if it is not laid out as expected.
  static std::optional<StorageLayout> of(Owner example, uintptr_t data, size_t bytes) {
    const std::span<const uintptr_t> words(example, kWordsSearched);
    StorageLayout layout;
    layout.data_at_ = std::ranges::find(words, data) - words.begin();
    layout.bytes_at_ = std::ranges::find(words, bytes) - words.begin();
    if (layout.data_at_ + 2 >= words.size() || layout.bytes_at_ == words.size() || words[layout.data_at_ + 2] != data)
      return std::nullopt;
    layout.allocator_ = words[layout.data_at_ + 1];
    return layout;
  }

  StorageHeader read(Owner owner) const {
    return {owner[data_at_], owner[data_at_ + 1], owner[data_at_ + 2], owner[bytes_at_]};
  }

  /// The owner then claims so many bytes, whatever memory it has.
  void claim(Owner owner, size_t bytes) const { const_cast<uintptr_t*>(owner)[bytes_at_] = bytes; }

  /// Whether the memory ends with its owner, unlike that of NumPy or of a file.
  bool is_own(const StorageHeader& header) const {
    return header.deleter == allocator_ && header.context == header.data;
  }

 private:
  static constexpr size_t kWordsSearched = 10;

  size_t data_at_ = 0;
  size_t bytes_at_ = 0;
  uintptr_t allocator_ = 0;
};

}  // namespace spillway::offload
