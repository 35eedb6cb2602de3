#pragma once

#include "engine/offload/spill_file.h"

namespace spillway::offload {

/// Whole pages of a storage. They keep their address, and are right for any reader or writer at any time: while the
/// piece is away, they are a mapping of its copy. Its functions throw `Error`, and leave it where it was if they do.
struct Piece {
  /// Writes it unless its copy is still right, and maps the copy over it. Returns whether it was written.
  bool evict(SpillFile& spill);
  void fetch(SparePages& spare);

  /// For a piece that is away: gives up the pages that reading it has brought in, unless some have been written.
  /// Returns what it held.
  PageCensus shed() const;

  /// Leaves the pages fit for whoever has them next. Returns a copy that they still show, which must then be kept.
  /// `spare` may be null.
  std::shared_ptr<const FilePlace> give_back(SparePages* spare);

  Bytes pages;
  /// In the spill file, or its origin.
  std::shared_ptr<const FilePlace> copy{};
  /// Where it is part of a file's mapping, which outlives the storage.
  std::shared_ptr<const FilePlace> origin{};
  /// Of the copy, while the piece is resident. It shows writes that no operation has declared.
  std::optional<uint64_t> checksum{};
  /// What the pages are a mapping of. A piece that is away without one has never been used.
  std::shared_ptr<const FilePlace> shown{};
  bool has_moved = false;

 private:
  bool equals_copy() const;
};

}  // namespace spillway::offload
