#include "engine/offload/mapped_files.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "engine/core/error.h"
#include "engine/memory/host_buffer.h"
#include "engine/offload/freeze.h"

namespace spillway::offload {
namespace {

bool take_lease(const sys::File& file) {
  // The lease is polled. Its signal is first made one that is ignored, and then sent to nobody.
  return fcntl(file.descriptor(), F_SETSIG, SIGURG) == 0 && fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) == 0 &&
         fcntl(file.descriptor(), F_SETOWN, 0) == 0;
}

std::vector<FileMapping>::const_iterator mapping_at(const std::vector<FileMapping>& all, const std::byte* address) {
  return std::ranges::find_if(all, [&](const FileMapping& one) {
    return address >= one.pages.data() && address < one.pages.data() + one.pages.size();
  });
}

}  // namespace

std::optional<FilePlace> MappedFiles::origin_of(Bytes pages) {
  // Most such memory is NumPy's, and this spares reading the table for it.
  const size_t sample = std::min(pages.size(), 8 * kPageBytes);
  if (PageCensus::of(pages.first(sample)).written.size() * kPageBytes == sample) return std::nullopt;
  const std::vector<FileMapping> all = FileMapping::all();
  const auto first = mapping_at(all, pages.data());
  if (first == all.end()) return std::nullopt;
  for (auto part = first; part->pages.data() + part->pages.size() < pages.data() + pages.size();) {
    const std::byte* const end = part->pages.data() + part->pages.size();
    ++part;
    if (part == all.end() || part->pages.data() != end || part->identity != first->identity ||
        part->offset != first->offset + (end - first->pages.data()))
      return std::nullopt;
  }
  std::erase_if(sources_, [](const auto& entry) { return entry.second.file.expired(); });
  std::shared_ptr<sys::File> file = sources_[first->identity].file.lock();
  if (!file) {
    if (!sys::is_plain_file(first->path)) return std::nullopt;
    file = sys::File::open_input(first->path, traffic_);
    sources_[first->identity] = {file, take_lease(*file)};
  }
  return FilePlace{file, {{first->offset + (pages.data() - first->pages.data()), pages.size()}}};
}

std::shared_ptr<sys::File> MappedFiles::find_threatened() {
  for (const auto& [identity, source] : sources_) {
    std::shared_ptr<sys::File> file = source.file.lock();
    if (file && source.is_leased && fcntl(file->descriptor(), F_GETLEASE) != F_RDLCK) return file;
  }
  return nullptr;
}

std::shared_ptr<sys::File> MappedFiles::rescue(const std::shared_ptr<sys::File>& file,
                                               const std::filesystem::path& scratch) {
  auto& [identity, source] =
      *std::ranges::find(sources_, file, [](const auto& entry) { return entry.second.file.lock(); });
  source.is_leased = false;
  const std::shared_ptr<void> at_end(nullptr, [&](void*) { fcntl(file->descriptor(), F_SETLEASE, F_UNLCK); });
  const std::shared_ptr<sys::File> copy = sys::File::create_scratch(scratch, traffic_);
  const memory::Mapping buffer(kHugePageBytes);
  for (uint64_t at = 0, end = file->size(); at < end; at += kHugePageBytes) {
    const size_t bytes = std::min<uint64_t>(end - at, kHugePageBytes);
    file->read_bulk(at, buffer.bytes().first(bytes), buffer.bytes());
    copy->write_pages(at, buffer.bytes().first(round_up(bytes, kPageBytes)));
  }
  const std::byte* moved = nullptr;
  for (const FileMapping& mapping : FileMapping::all()) {
    if (mapping.identity != identity) continue;
    Replacement fresh(mapping.pages);
    map_file(fresh.pages(), {copy, {{mapping.offset, mapping.pages.size()}}});
    const Freeze frozen(mapping.pages);
    fresh.commit();
    moved = mapping.pages.data();
  }
  const std::vector<FileMapping> all = FileMapping::all();
  if (const auto mapping = mapping_at(all, moved); mapping != all.end()) sources_[mapping->identity] = {copy};
  return copy;
}

void MappedFiles::give_up_leases() {
  for (auto& [identity, source] : sources_) {
    const std::shared_ptr<sys::File> file = source.file.lock();
    if (file && std::exchange(source.is_leased, false)) fcntl(file->descriptor(), F_SETLEASE, F_UNLCK);
  }
}

}  // namespace spillway::offload
