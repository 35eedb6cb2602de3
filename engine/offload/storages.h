#pragma once

#include "engine/offload/mapped_files.h"
#include "engine/offload/mover.h"

namespace spillway::offload {

/// The storages of a program, from when they are first seen until they die. It manages those that own their memory,
/// and those that are private mappings of files. Whoever calls it holds the mover's mutex.
class Storages {
 public:
  Storages(Mover& mover, MappedFiles& files, StorageLayout layout) : mover_(mover), files_(files), layout_(layout) {}

  /// For those that are found from now on. It is a power of two.
  void set_piece_bytes(size_t bytes) { piece_bytes_ = bytes; }

  StorageLayout layout() const { return layout_; }

  /// Takes it on if it is new, or has other memory than it had.
  Storage& find(Lock& lock, Owner owner, bool is_blank);
  /// Null if it is not known.
  Storage* known(Owner owner);

  /// Must be called before its memory is freed.
  void release(Lock& lock, Owner owner);

  /// Frees the slots that were kept for pages whose storages have gone, once nothing maps them any more.
  void collect_abandoned();

  template <class Visitor>
  void for_each_piece(Visitor visit) {
    for (const auto& [owner, storage] : storages_) {
      for (const PieceId id : storage.pieces) visit(storage, id);
    }
  }

 private:
  void cut(Storage& storage, bool is_blank);
  void let_go(Lock& lock, Storage& storage);

  Mover& mover_;
  MappedFiles& files_;
  StorageLayout layout_;
  size_t piece_bytes_ = kHugePageBytes;
  uint64_t count_ = 0;
  std::unordered_map<Owner, Storage> storages_;
  std::map<const std::byte*, const std::byte*> borrowed_;  // The managed ranges of files' mappings: first and end.
  std::multimap<const std::byte*, std::shared_ptr<const FilePlace>> abandoned_;
};

}  // namespace spillway::offload
