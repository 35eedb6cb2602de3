#include "engine/offload/storages.h"

namespace spillway::offload {
namespace {

/// Its first and last pages are shared with whatever lies beside it, and so stay.
Bytes whole_pages_of(const StorageHeader& header) {
  const auto first = round_up<uintptr_t>(header.data, kPageBytes);
  return {reinterpret_cast<std::byte*>(first),  // NOLINT(performance-no-int-to-ptr)
          left_over((header.data + header.bytes) / kPageBytes * kPageBytes, first)};
}

}  // namespace

Storage* Storages::known(Owner owner) {
  const auto found = storages_.find(owner);
  return found == storages_.end() ? nullptr : &found->second;
}

Storage& Storages::find(Lock& lock, Owner owner, bool is_blank) {
  Storage& storage = storages_[owner];
  if (storage.owner && storage.header == layout_.read(owner)) return storage;
  let_go(lock, storage);
  storage = {owner, layout_.read(owner), ++count_};
  cut(storage, is_blank);
  return storage;
}

void Storages::cut(Storage& storage, bool is_blank) {
  const Bytes all = whole_pages_of(storage.header);
  if (all.empty()) return;
  std::optional<FilePlace> origin;
  if (!layout_.is_own(storage.header)) {
    // Of two storages on the same pages, the second reaches them as any pointer would.
    const auto after = borrowed_.lower_bound(all.data() + all.size());
    if (after != borrowed_.begin() && std::prev(after)->second > all.data()) return;
    origin = files_.origin_of(all);
    if (!origin) return;
    borrowed_[all.data()] = all.data() + all.size();
  }
  for (size_t at = 0; at < all.size();) {
    // A cut falls between huge pages.
    size_t bytes = piece_bytes_ - reinterpret_cast<uintptr_t>(&all[at]) % kHugePageBytes;
    if (all.size() - at < bytes + piece_bytes_ / 2) bytes = all.size() - at;
    Piece piece{all.subspan(at, bytes)};
    if (origin)
      piece.shown = piece.copy = piece.origin =
          std::make_shared<FilePlace>(FilePlace{origin->file, {{origin->offset() + at, bytes}}});

    storage.pieces.push_back(mover_.add(storage, std::move(piece), !origin && !is_blank));
    at += bytes;
  }
}

void Storages::let_go(Lock& lock, Storage& storage) {
  mover_.halt(lock, storage.pieces);
  for (const PieceId id : std::exchange(storage.pieces, {})) {
    const Piece& piece = mover_.piece(id);
    std::shared_ptr<const FilePlace> shown = piece.shown != piece.origin ? piece.shown : nullptr;
    try {
      if (mover_.is_current(id)) shown = mover_.give_back(id);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the pages are still right as they are.
    }
    if (shown) abandoned_.emplace(piece.pages.data(), shown);
    if (piece.origin) borrowed_.erase(piece.pages.data());
    mover_.remove(id);
  }
}

void Storages::release(Lock& lock, Owner owner) {
  if (Storage* const storage = known(owner)) let_go(lock, *storage);
  storages_.erase(owner);
}

void Storages::collect_abandoned() {
  if (abandoned_.empty()) return;
  decltype(abandoned_) shown;
  for (const FileMapping& mapping : FileMapping::all()) {
    const std::byte* const first = mapping.pages.data();
    for (auto at = abandoned_.lower_bound(first); at != abandoned_.lower_bound(first + mapping.pages.size()); ++at) {
      if (at->second->offset() == mapping.offset + (at->first - first)) shown.insert(*at);
    }
  }
  abandoned_ = std::move(shown);
}

}  // namespace spillway::offload
