#include "apps/jobs/common/checkpoint/file_set.h"

#include <fmt/format.h>
#include <ctime>

#include "apps/jobs/common/checkpoint/checksum.h"
#include "engine/system/output.h"
#include "engine/system/system_files.h"

namespace spillway::jobs {

FileSet::FileSet(Lister list) : list_(std::move(list)) {
  constexpr int64_t kCoarsestTick = 2;  // In seconds.
  Checksum stamps;
  Checksum versions;
  int64_t last_change = 0;
  list_([&](const std::string& path) {
    const sys::FileVersion version = sys::FileVersion::of(path);
    ++count_;
    bytes_ += version.stamp.bytes;
    stamps.add(std::as_bytes(std::span(&version.stamp, 1)));
    versions.add(std::as_bytes(std::span(&version, 1)));
    last_change = std::max(last_change, version.change_seconds);
  });
  stamps_ = stamps.value();
  versions_ = versions.value();
  is_settled_ = std::time(nullptr) > last_change + kCoarsestTick;
}

bool FileSet::is_large() const { return bytes_ > 64 * kMiB; }

std::optional<uint64_t> ContentChecksums::of(const FileSet& files) {
  if (const auto found = known_.find(files.versions()); found != known_.end()) return found->second;
  const std::string cached = fmt::format("checksums/{:016x}", files.versions());
  std::optional<uint64_t> checksum = files.is_large() ? sys::leading_number(sys::read_from_cache(cached)) : read(files);
  if (!checksum && host_.omitted) {
    host_.omitted->disk_read += static_cast<double>(files.bytes());
  } else if (!checksum) {
    checksum = read(files);
    if (files.is_settled()) sys::write_to_cache(cached, fmt::format("{}\n", *checksum));
  }
  return known_[files.versions()] = checksum;
}

uint64_t ContentChecksums::read(const FileSet& files) {
  Checksum all;
  memory::ProgressMeter meter(host_, "taking a checksum of the input", static_cast<int64_t>(files.bytes()), "bytes");
  files.for_each([&](const std::string& path) {
    const std::shared_ptr<sys::File> file = sys::File::open_input(path, host_.traffic);
    Checksum own;
    own.add(*file, 0, file->size(), host_, meter);
    const uint64_t value = own.value();
    all.add(std::as_bytes(std::span(&value, 1)));
  });
  return all.value();
}

}  // namespace spillway::jobs
