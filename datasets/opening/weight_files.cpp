#include "datasets/opening/weight_files.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <set>

#include "datasets/formats/json_text.h"
#include "datasets/opening/open_array.h"
#include "engine/core/error.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;

constexpr const char* kShardIndex = "model.safetensors.index.json";

std::set<std::string> shard_names(const fs::path& index) {
  std::set<std::string> names;
  try {
    const auto json = nlohmann::json::parse(read_json_text(index).value_or(""));
    for (const auto& shard : json.at("weight_map")) names.insert(shard.get<std::string>());
  } catch (const nlohmann::json::exception& error) {
    refuse_damaged(index, error.what());
  }
  return names;
}

}  // namespace

WeightFiles::WeightFiles(const fs::path& path, Traffic& traffic) : label_(path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    add_file(path, traffic);
  } else if (fs::exists(path / kWeightsFile, ignored)) {
    add_file(path / kWeightsFile, traffic);
  } else if (fs::exists(path / kShardIndex, ignored)) {
    for (const std::string& name : shard_names(path / kShardIndex)) add_file(path / name, traffic);
  } else {
    throw InputError(fmt::format(
        "{} has neither {} nor {}; download them, or load the model in Python and save it with save_pretrained", label_,
        kWeightsFile, kShardIndex));
  }
}

bool WeightFiles::is_in(const fs::path& folder) {
  constexpr std::array kEndings{".safetensors", ".bin", ".pt", ".pth", ".h5", ".msgpack", ".gguf", ".onnx"};
  std::error_code ignored;
  return fs::exists(folder / kShardIndex, ignored) ||
         std::any_of(fs::directory_iterator(folder, ignored), fs::directory_iterator(), [&](const fs::path& path) {
           return std::find(kEndings.begin(), kEndings.end(), path.extension()) != kEndings.end();
         });
}

void WeightFiles::add_file(const fs::path& path, Traffic& traffic) {
  for (const std::string& name : files_.emplace_back(open_weights(path, traffic)).names()) {
    if (!file_of_.emplace(name, files_.size() - 1).second) refuse_damaged(label_, name + " is in two of its files");
  }
}

std::vector<std::string> WeightFiles::names() const {
  std::vector<std::string> all;
  all.reserve(file_of_.size());
  for (const auto& [name, file] : file_of_) all.push_back(name);
  return all;
}

std::vector<std::string> WeightFiles::paths() const {
  std::vector<std::string> all;
  all.reserve(files_.size());
  for (const SafetensorsFile& file : files_) all.push_back(file.file()->label());
  return all;
}

StoredTensor WeightFiles::open(const std::string& name) const {
  const SafetensorsFile& file = files_[file_of_.at(name)];
  const TensorEntry& tensor = *file.find(name);
  return {file.file(), file.describe(tensor), tensor.offset};
}

}  // namespace spillway
