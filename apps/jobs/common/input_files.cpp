#include "apps/jobs/common/input_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "datasets/catalog/open_array.h"
#include "datasets/formats/hdf5/hdf5_file.h"
#include "datasets/formats/images/decoder.h"
#include "datasets/formats/zarr/zarr_store.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/system/output.h"

namespace spillway::jobs {
namespace {

namespace fs = std::filesystem;

/// In order, and without hidden ones.
std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored); entry != fs::directory_iterator(); entry.increment(ignored)) {
    if (const std::string name = entry->path().filename(); !name.starts_with('.')) names.insert(name);
  }
  return names;
}

void for_each_image(const fs::path& folder, std::vector<fs::path> ancestors, const FileVisitor& visit) {
  std::error_code ignored;
  const fs::path real = fs::canonical(folder, ignored);
  if (contains(ancestors, real)) return;  // A link that leads back up.
  ancestors.push_back(real);
  for (const std::string& name : names_in(folder)) {
    const fs::path path = folder / name;
    const std::string ending = lower_case(path.extension().string());
    if (sys::is_folder(path)) {
      for_each_image(path, ancestors, visit);
    } else if (ending == ".jpg" || ending == ".jpeg" || ending == ".png" || formats::is_image_file(path)) {
      visit(path);
    }
  }
}

/// A model's folder often holds results too, such as metrics and predictions.
bool is_part_of_model(const std::string& name) {
  constexpr std::array kEndings{".safetensors", ".spillway",   "model.json",      "config.json",
                                "index.json",   "tokens.json", "tokens_map.json", "tokenizer.json",
                                ".model",       "vocab.json",  "merges.txt",      ".jinja"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

/// Whether one of the files or stores that `input` names is that folder, or is somewhere in it.
bool lies_within(const std::string& input, const fs::path& folder) {
  std::error_code ignored;
  for (const std::string& file : catalog::ArrayName(input).files()) {
    for (fs::path place = fs::canonical(file, ignored); place.has_relative_path(); place = place.parent_path()) {
      if (fs::equivalent(place, folder, ignored)) return true;
    }
  }
  return false;
}

/// A folder that a Zarr result may be written into.
bool takes_store(const fs::path& path) {
  std::error_code ignored;
  return lower_case(path.extension().string()) == ".zarr" && sys::is_folder(path) &&
         (formats::is_zarr(path) || fs::is_empty(path, ignored));
}

bool is_read_for(const std::string& input, const std::filesystem::path& file) {
  bool has_data = false;
  bool is_read = false;
  const auto compare = [&](const std::string& other) {
    std::error_code ignored;
    has_data = true;
    is_read = is_read || std::filesystem::equivalent(file, other, ignored);
  };
  if (takes_store(file)) return lies_within(input, file);
  for_each_data_file(input, compare);
  if (!has_data) for_each_model_file(input, compare);
  return is_read;
}

}  // namespace

void for_each_data_file(const std::string& input, const FileVisitor& visit) {
  if (sys::is_folder(input) && !formats::is_zarr(input)) return for_each_image(input, {}, visit);
  const catalog::ArrayName array(input);
  for (const std::string& file : array.files()) {
    if (formats::is_zarr(file)) formats::for_each_zarr_file(file, array.name, visit);
    if (!sys::is_plain_file(file)) continue;
    visit(file);
    for (const std::string& other : formats::files_behind(file, array.name)) visit(other);
  }
}

void for_each_model_file(const std::string& input, const FileVisitor& visit) {
  if (sys::is_plain_file(input)) return visit(input);
  for (const std::string& name : names_in(input)) {
    if (is_part_of_model(name)) visit(fs::path(input) / name);
  }
}

void require_free_output(const std::filesystem::path& path, const std::vector<std::string>& inputs, bool force) {
  if (sys::is_there(path) &&
      std::ranges::any_of(inputs, [&](const std::string& input) { return is_read_for(input, path); })) {
    refuse("{} is an input of this job; write the result somewhere else", path.string());
  }
  if (!path.has_filename()) refuse("{} names a folder; name a file to write", path.string());
  if (sys::is_there(path) && !sys::is_plain_file(path) && !takes_store(path))
    refuse("{} exists and is not a plain file or a Zarr store; name a file to write", path.string());
  if (sys::is_there(path) && !force)
    refuse("{} exists; add ``force=true`` to replace it, or choose another name", path.string());
  sys::require_writable(path);
}

}  // namespace spillway::jobs
