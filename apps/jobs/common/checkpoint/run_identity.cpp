#include "apps/jobs/common/checkpoint/run_identity.h"

#include <algorithm>
#include <regex>

#include "apps/jobs/common/checkpoint/checksum.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "datasets/loader/scan.h"

namespace spillway::jobs {
namespace {

constexpr const char* kFilesBehind = "the data behind ";
/// The first checkpoints lack this entry, and hold only the options that their job recorded.
constexpr const char* kHoldsGiven = "holds the options as given";
constexpr const char* kNotGiven = "not given";

bool is_by_time(const std::string& entry) { return entry.find(" with the time stamp ") != std::string::npos; }

/// A checkpoint has two dashes before the name of an option.
std::string stored_key(const std::string& key) {
  return spell_mentions(
      key, [](const std::string& name, const std::string& /*value*/) { return std::string(2, '-') + name; });
}

std::string key_from_stored(const std::string& stored) {
  static const std::regex option("-{2}([a-z-]+)");
  return std::regex_replace(stored, option, "``$1``");
}

}  // namespace

io::Json RunIdentity::entries() const {
  io::Json stored = io::Json::object();
  for (const auto& entry : entries_.items()) stored[stored_key(entry.key())] = entry.value();
  stored[kHoldsGiven] = "yes";
  return stored;
}

void RunIdentity::add_given(const std::string& option, const std::string& text) {
  add(option, text);
  only_given_.insert(option);
}

void RunIdentity::add_set(const std::string& option, const std::string& selection, const FileSet& files) {
  // As a checkpoint would hold it, should the name not be in UTF-8.
  const std::string size = io::Json::parse(
      io::json_text(fmt::format("{}{}{} bytes", selection, selection.empty() ? "" : " of ", files.bytes())));
  only_given_.erase(option);
  outlines_[option] = {size, fmt::format("{} with the time stamp {:016x}", size, files.stamps())};
  if (goes_by_time_ && files.is_large()) return add(option, outlines_[option].by_time);
  const std::optional<uint64_t> checksum = checksums_.of(files);
  entries_[option] = checksum ? fmt::format("{} with the checksum {:016x}", size, *checksum) : size;
}

void RunIdentity::add_files(const std::string& option, const std::vector<std::string>& files,
                            const std::string& selection) {
  if (files.empty()) return;
  add_set(option, selection, FileSet([&](const FileVisitor& visit) {
            for (const std::string& file : files)
              formats::is_zarr(file) ? formats::for_each_zarr_file(file, selection, visit) : visit(file);
          }));
  std::vector<std::string> behind;
  for (const std::string& file : files)
    std::ranges::move(formats::files_behind(file, selection), std::back_inserter(behind));
  if (behind.empty()) return;
  add_set(kFilesBehind + option, "", FileSet([&](const FileVisitor& visit) { std::ranges::for_each(behind, visit); }));
}

void RunIdentity::add_array(const std::string& option, const catalog::ArraySource& source) {
  if (source.empty()) return;
  if (source.held) {
    const std::shared_ptr<labels::StoredArray> held = catalog::open_array(source, host_);
    Checksum checksum;
    loader::scan(*held, host_, [&](Range /*rows*/, ConstBytes values) { checksum.add(values); });
    return add(option, fmt::format("{} of {} with the checksum {:016x}", format_shape(held->info().shape),
                                   name_of(held->info().type), checksum.value()));
  }
  const catalog::ArrayName parts(source.name);
  const std::vector<std::string> files = parts.files();
  // Columns of another option's table need no file of their own.
  const bool has_files = !files.empty() && (sys::is_plain_file(files[0]) || formats::is_zarr(files[0]));
  has_files ? add_files(option, files, parts.name) : add(option, source.name);
}

void RunIdentity::add_images(const std::string& option, const formats::ImageFolder& folder) {
  Checksum labels;
  for (const formats::ImageFolder::Image& image : folder.images())
    labels.add(std::as_bytes(std::span(&image.label, 1)));
  add_set(option, fmt::format("{} images, labelled {:08x},", folder.images().size(), labels.value() >> 32),
          FileSet([&](const FileVisitor& visit) {
            for (const formats::ImageFolder::Image& image : folder.images()) visit(folder.path_of(image));
          }));
}

bool RunIdentity::agrees(const std::string& option, const std::string& before, const std::string& after) const {
  if (before == kPassing) return true;
  // Older checkpoints have no such entry. If an array has only now become virtual, its own file differs too.
  if (option.starts_with(kFilesBehind) && before == kNotGiven) return true;
  const auto outline = outlines_.find(option);
  if (outline == outlines_.end()) return before == after;
  if (is_by_time(before)) return before == outline->second.by_time;
  const bool is_unread = after == outline->second.size;
  return is_unread ? before.starts_with(after) : before == after;
}

std::vector<std::string> RunIdentity::differences(const io::Json& stored) const {
  io::Json earlier = io::Json::object();
  for (const auto& entry : stored.items()) earlier[key_from_stored(entry.key())] = entry.value();
  const io::Json now = io::Json::parse(io::json_text(entries_));
  io::Json both = earlier;
  both.update(now);
  std::vector<std::string> found;
  for (const auto& entry : both.items()) {
    const std::string& option = entry.key();
    if (option == kHoldsGiven ||
        (only_given_.contains(option) && !earlier.contains(option) && !earlier.contains(kHoldsGiven)))
      continue;
    const std::string before = earlier.value(option, kNotGiven);
    std::string after = now.value(option, kNotGiven);
    if (agrees(option, before, after)) continue;
    if (is_by_time(before) && outlines_.contains(option))
      after = outlines_.at(option).by_time + " (a copy must keep its time, as with cp -p)";
    found.push_back(fmt::format("{} was {} and is now {}", option, before, after));
  }
  return found;
}

}  // namespace spillway::jobs
