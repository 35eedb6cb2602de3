#include "apps/job/checkpoint/run_identity.h"

#include "apps/job/checkpoint/checksum.h"
#include "datasets/formats/lent_array.h"
#include "datasets/loader/scan.h"
#include "datasets/opening/open_array.h"

namespace spillway {

uint64_t RunIdentity::checksum_of_contents(const std::filesystem::path& file) {
  const auto [known, is_new] = checksums_.try_emplace(file);
  if (!is_new) return known->second;
  const std::shared_ptr<File> opened = File::open_input(file, host_.traffic);
  Checksum checksum;
  checksum.add(*opened, 0, opened->size(), host_);
  return known->second = checksum.value();
}

void RunIdentity::add_files(const std::string& option, const std::string& selection, size_t count,
                            const std::function<std::filesystem::path(size_t)>& file) {
  constexpr size_t kMostRead = 64 * kMiB;
  size_t bytes = 0;
  Checksum checksum;
  for (size_t i = 0; i < count; ++i) {
    const FileStamp stamp = FileStamp::of(file(i));
    bytes += stamp.bytes;
    checksum.add(std::as_bytes(std::span(&stamp, 1)));
  }
  if (bytes <= kMostRead) {
    checksum = Checksum();
    for (size_t i = 0; i < count; ++i) {
      const uint64_t contents = checksum_of_contents(file(i));
      checksum.add(std::as_bytes(std::span(&contents, 1)));
      if (count > 1) checksums_.clear();
    }
  }
  entries_[option] = fmt::format("{}{}{} bytes with the {} {:016x}", selection, selection.empty() ? "" : " of ", bytes,
                                 bytes <= kMostRead ? "checksum" : "time stamp", checksum.value());
}

void RunIdentity::add_files(const std::string& option, const std::vector<std::string>& files,
                            const std::string& selection) {
  if (!files.empty()) add_files(option, selection, files.size(), [&](size_t i) { return files[i]; });
}

void RunIdentity::add_array(const std::string& option, const std::string& name) {
  if (name.empty()) return;
  if (const std::shared_ptr<StoredArray> lent = LentArray::open(name)) {
    Checksum checksum;
    scan(*lent, host_, [&](Range /*rows*/, ConstBytes values) { checksum.add(values); });
    return add(option, fmt::format("{} of {} with the checksum {:016x}", format_shape(lent->info().shape),
                                   name_of(lent->info().type), checksum.value()));
  }
  const ArrayName parts(name);
  const std::vector<std::string> files = parts.files();
  // Columns of another option's table need no file of their own.
  std::error_code ignored;
  !files.empty() && std::filesystem::is_regular_file(files[0], ignored) ? add_files(option, files, parts.name)
                                                                        : add(option, name);
}

void RunIdentity::add_images(const std::string& option, const ImageFolder& folder) {
  Checksum labels;
  for (const ImageFolder::Image& image : folder.images()) labels.add(std::as_bytes(std::span(&image.label, 1)));
  add_files(option, fmt::format("{} images, labelled {:08x},", folder.images().size(), labels.value() >> 32),
            folder.images().size(), [&](size_t i) { return folder.path_of(folder.images()[i]); });
}

std::vector<std::string> RunIdentity::differences(const Json& earlier) const {
  const Json now = Json::parse(json_text(entries_));
  Json both = earlier;
  both.update(now);
  std::vector<std::string> found;
  for (const auto& entry : both.items()) {
    const std::string before = earlier.value(entry.key(), "not given");
    const std::string after = now.value(entry.key(), "not given");
    if (before == after) continue;
    const bool by_time = after.find("time stamp") != std::string::npos;
    found.push_back(fmt::format("{} was {} and is now {}{}", entry.key(), before, after,
                                by_time ? " (a copy must keep its time, as with cp -p)" : ""));
  }
  return found;
}

}  // namespace spillway
