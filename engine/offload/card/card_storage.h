#pragma once

#include "engine/offload/card/pinned_memory.h"
#include "engine/offload/pages.h"
#include "engine/offload/policy.h"

namespace spillway::offload {

/// A run of a storage, which is the unit that moves between the card, pinned memory and the disk. It may be in several
/// of them at once.
struct Chunk {
  enum class Disk : uint8_t { idle, reading, writing };

  bool is_pinned() const { return !extents.empty() && disk != Disk::reading; }
  bool has_copy() const { return spilled || !extents.empty(); }
  size_t pinned_bytes() const { return round_up(bytes, kPageBytes); }

  size_t offset = 0;
  size_t bytes = 0;
  bool is_on_card = true;  ///< Once the copies that have been ordered are done.
  std::vector<PinnedMemory::Extent> extents{};
  std::shared_ptr<const FilePlace> spilled{};
  Disk disk = Disk::idle;
  bool is_abandoned = false;  ///< Its storage has died or changed while the disk was at work on it.
};

/// The memory of one or more tensors of the card. It is there whole or not at all, since a kernel needs one address.
struct CardStorage {
  uint64_t number = 0;
  size_t bytes = 0;
  PieceId piece = 0;
  /// There are none while it holds nothing yet. One that the disk is at work on may outlive the storage.
  std::vector<std::shared_ptr<Chunk>> chunks{};
  schedule::Waits copies{};  ///< The last ones to or from its memory on the card.
  bool is_allocated = true;
  bool is_parameter = false;
  Time saved = 0;  ///< When its downloads were last ordered.
};

}  // namespace spillway::offload
