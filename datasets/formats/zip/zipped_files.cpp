#include "datasets/formats/zip/zipped_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "datasets/formats/csv/csv_format.h"
#include "datasets/formats/numpy/npy.h"
#include "datasets/io/byte_source.h"
#include "datasets/io/lookalikes.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/memory/progress_meter.h"
#include "engine/system/temporaries.h"

namespace spillway::formats {
namespace {

std::string ending_of(const std::string& member) {
  return lower_case(std::filesystem::path(member).extension().string());
}

bool needs_unpacking(const std::string& member) {
  return std::ranges::count(std::array{".nc", ".nc4", ".h5", ".hdf5", ".grib", ".grib2", ".grb", ".grb2"},
                            ending_of(member)) > 0;
}

std::vector<std::string> data_members(const io::ZipArchive& archive) {
  std::vector<std::string> members = archive.members();
  if (contains(members, "xl/workbook.xml")) refuse(archive.label() + " is an Excel workbook; save the sheet as CSV");
  for (const std::filesystem::path member : members) {
    if (member.filename() == "zarr.json" || member.filename() == ".zarray")
      refuse(archive.label() + " is a ZIP of a Zarr store; unpack it, and name the folder");
  }
  // pandas names the member after the archive, without an ending.
  if (members.size() == 1 &&
      looks_like_text(archive.stream(members[0], archive.label())->read_start(io::kTellingBytes)))
    return members;
  std::erase_if(members, [](const std::string& name) {
    return !needs_unpacking(name) && ending_of(name) != ".csv" && ending_of(name) != ".tsv";
  });
  return members;
}

/// Unpacks a member into scratch, for a library that opens files by name. The copy is private, and has a name only
/// while it is opened.
std::unique_ptr<labels::ArrayFile> open_unpacked(const InputFile& input, const std::string& member) {
  memory::Host& host = input.host;
  std::random_device random;
  const std::filesystem::path name = host.scratch / fmt::format("spillway-{:08x}{:08x}", random(), random());
  const sys::Temporary listing(name);
  const std::shared_ptr<void> at_end(nullptr, [&](void*) { unlink(name.c_str()); });
  const auto fail = [&] {
    throw Error(fmt::format("cannot unpack {} into {}: {}; choose another folder with ``scratch``", input.label,
                            host.scratch.string(), system_message(errno)));
  };
  int descriptor = ::open(host.scratch.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
  const bool is_nameless = descriptor >= 0;  // NFS has no such files.
  if (!is_nameless) descriptor = ::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
  if (descriptor < 0) fail();
  sys::File copy(descriptor, "the unpacked " + input.label,
                 "free some space, or choose another folder with ``scratch``", host.traffic);
  const std::unique_ptr<io::ByteSource> packed = io::ZipArchive(input.file).stream(member, input.label + ":" + member);
  std::vector<std::byte> piece(256 * kKiB);
  memory::ProgressMeter meter(host, "unpacking", static_cast<int64_t>(packed->size().value_or(0)), "bytes");
  for (uint64_t done = 0, count = 1; count > 0; done += count) {
    host.stop.throw_if_requested();
    count = packed->read_some(done, piece);
    copy.write(done, ConstBytes(piece).first(count));
    meter.advance(static_cast<int64_t>(count));
  }
  // HDF5 resolves the path that it is given, so the one in /proc will not do.
  const std::string by_descriptor = fmt::format("/proc/self/fd/{}", descriptor);
  if (is_nameless && linkat(AT_FDCWD, by_descriptor.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  return input.open_instead(name);
}

class ZippedFiles final : public labels::ArrayFile {
 public:
  explicit ZippedFiles(InputFile input)
      : input_(std::move(input)), members_(data_members(io::ZipArchive(input_.file))) {}

  std::vector<std::string> names() override { return gather(&ArrayFile::names); }
  std::vector<std::string> fields() override { return gather(&ArrayFile::fields); }
  std::vector<std::string> other_names() override { return gather(&ArrayFile::other_names); }

  std::shared_ptr<labels::StoredArray> open(const std::string& name) override {
    if (members_.size() == 1) return files()[0]->open(name);
    std::shared_ptr<labels::StoredArray> found;
    for (const auto& file : files()) {
      if (const std::vector<std::string> held = file->names(); !contains(held, name)) continue;
      if (found)
        refuse("several files in {} hold '{}'; unpack it, and name one of them or a pattern", input_.label, name);
      found = file->open(name);
    }
    return found;
  }

  std::shared_ptr<labels::StoredArray> open_unnamed() override {
    return members_.size() == 1 ? files()[0]->open_unnamed() : nullptr;
  }

 private:
  std::vector<std::string> gather(std::vector<std::string> (ArrayFile::*names_of)()) {
    std::vector<std::string> all;
    for (const auto& file : files()) {
      for (const std::string& name : (*file.*names_of)()) {
        if (!contains(all, name)) all.push_back(name);
      }
    }
    return all;
  }

  const std::vector<std::unique_ptr<labels::ArrayFile>>& files() {
    for (const std::string& member : std::span(members_).subspan(files_.size()))
      files_.push_back(needs_unpacking(member) ? open_unpacked(input_, member) : open_csv(input_, member));
    return files_;
  }

  InputFile input_;
  std::vector<std::string> members_;
  std::vector<std::unique_ptr<labels::ArrayFile>> files_;
};

const Registered<Format> zip_format({
    .name = std::string(kZipFormat),
    .doubt = 2,
    .recognises = [](const InputFile& input) { return input.start.starts_with("PK") && !looks_like_text(input.start); },
    .open = [](const InputFile& input) -> std::unique_ptr<labels::ArrayFile> {
      std::unique_ptr<labels::ArrayFile> arrays = open_npz(io::ZipArchive(input.file), input.host);
      return arrays->names().empty() ? std::make_unique<ZippedFiles>(input) : std::move(arrays);
    },
});

}  // namespace

std::string lone_table_member(const InputFile& input) {
  const io::ZipArchive archive(input.file);
  if (!open_npz(archive, input.host)->names().empty()) return "";
  const std::vector<std::string> members = data_members(archive);
  return members.size() == 1 && !needs_unpacking(members[0]) ? members[0] : "";
}

}  // namespace spillway::formats
