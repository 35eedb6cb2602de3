#include "datasets/formats/zarr/chunk_files.h"

#include "engine/core/refusal.h"

namespace spillway::formats::zarr {

ChunkFiles::ChunkFiles(std::shared_ptr<const ArrayFolder> folder, sys::Traffic& traffic)
    : folder_(std::move(folder)), layout_(folder_->layout), traffic_(traffic) {
  if (!layout_.obstacle.empty()) refuse("{} {}", folder_->label, layout_.obstacle);
}

size_t ChunkFiles::buffer_bytes(size_t chunk_bytes) {
  return round_up(io::packed_bound(chunk_bytes), kPageBytes) + 2 * kPageBytes;
}

void ChunkFiles::refuse_corrupt(const Stored& stored) {
  io::refuse_damaged(stored.file->label(), "a chunk is cut short or corrupt");
}

/// A time in the future was set by a program, or by another machine's clock.
void ChunkFiles::require_older(const std::filesystem::path& path, const sys::FileStamp& stamp) const {
  using std::chrono::system_clock;
  if (stamp.seconds < system_clock::to_time_t(folder_->opened) || stamp.seconds > std::time(nullptr)) return;
  const auto written = system_clock::from_time_t(stamp.seconds) + std::chrono::nanoseconds(stamp.nanoseconds);
  if (written > folder_->opened && written < system_clock::now()) sys::refuse_changed_input(path, "changed");
}

std::optional<ChunkFiles::Stored> ChunkFiles::find(const Box& place) {
  const std::filesystem::path path = folder_->path / layout_.key_of(place);
  // A link that leads nowhere, as git-annex leaves one, is a chunk that exists and is not here.
  std::error_code failure;
  if (std::filesystem::symlink_status(path, failure).type() == std::filesystem::file_type::not_found &&
      failure != std::errc::not_a_directory)
    return std::nullopt;
  std::shared_ptr<sys::File> file = sys::File::open_input(path, traffic_);
  require_older(path, sys::FileStamp::of(path));
  if (!layout_.shard.empty()) return find_in_shard(std::move(file), layout_.entry_of(place));
  return Stored{file, 0, file->size()};
}

std::optional<ChunkFiles::Stored> ChunkFiles::find_in_shard(std::shared_ptr<sys::File> file, int64_t number) {
  const uint64_t size = file->size();
  if (size < layout_.index_bytes()) io::refuse_damaged(file->label(), "it is too short for the index of a shard");
  const uint64_t start = layout_.is_index_first ? 0 : size - layout_.index_bytes();
  if (layout_.has_index_checksum) verify_index(*file, start);
  ShardEntry entry;
  file->read(start + number * sizeof entry, std::as_writable_bytes(std::span(&entry, 1)));
  if (entry.offset == ShardEntry::kAbsent && entry.bytes == ShardEntry::kAbsent) return std::nullopt;
  if (entry.offset > size || entry.bytes > size - entry.offset)
    io::refuse_damaged(file->label(), "the index of the shard points past its end");
  return Stored{std::move(file), entry.offset, entry.bytes};
}

void ChunkFiles::verify_index(const sys::File& file, uint64_t start) {
  constexpr size_t kMostRemembered = 8192;
  const std::lock_guard lock(mutex_);
  if (verified_.contains(file.label())) return;
  const uint64_t bytes = layout_.index_bytes() - sizeof(uint32_t);
  uint32_t stored = 0;
  file.read(start + bytes, std::as_writable_bytes(std::span(&stored, 1)));
  if (checksum_of(file, start, bytes) != stored)
    io::refuse_damaged(file.label(), "the index of the shard does not match its checksum");
  if (verified_.size() == kMostRemembered) verified_.clear();
  verified_.insert(file.label());
}

Bytes ChunkFiles::read(const Stored& stored, Bytes buffer) {
  constexpr size_t kLeastDirect = 16 * kKiB;  // Neighbouring chunks that are shorter share their pages.
  const Bytes bytes = buffer.subspan(stored.offset % kPageBytes, stored.bytes);
  bytes.size() < kLeastDirect ? stored.file->read(stored.offset, bytes)
                              : stored.file->read_bulk(stored.offset, bytes, buffer);
  return bytes;
}

Bytes ChunkFiles::decode(const Stored& stored, Bytes buffers) const {
  const Bytes first = buffers.first(buffers.size() / 2);
  if (stored.bytes > first.size() - 2 * kPageBytes) refuse_corrupt(stored);
  const std::optional<Bytes> plain = layout_.codecs.undo(read(stored, first), first, buffers.last(first.size()));
  if (!plain || (layout_.holds != Layout::Holds::utf8 && plain->size() != layout_.chunk_bytes()))
    refuse_corrupt(stored);
  return *plain;
}

uint32_t checksum_of(const sys::File& file, uint64_t start, uint64_t bytes) {
  std::vector<std::byte> piece;
  uint32_t sum = 0;
  for (uint64_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min<uint64_t>(bytes - done, 64 * kKiB));
    file.read(start + done, piece);
    sum = io::crc32c(piece, sum);
  }
  return sum;
}

}  // namespace spillway::formats::zarr
