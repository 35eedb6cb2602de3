#include "datasets/catalog/weight_files.h"

#include <nlohmann/json.hpp>
#include <set>

#include "datasets/catalog/open_array.h"
#include "datasets/io/json.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::catalog {
namespace {

namespace fs = std::filesystem;

std::set<std::string> shard_names(const fs::path& index) {
  std::set<std::string> names;
  try {
    const auto json = nlohmann::json::parse(io::read_json_text(index).value_or(""));
    for (const auto& shard : json.at("weight_map")) names.insert(shard.get<std::string>());
  } catch (const nlohmann::json::exception& error) {
    io::refuse_damaged(index, error.what());
  }
  return names;
}

std::string without_wrappers(std::string name) {
  constexpr std::string_view kParallel = "module.";
  constexpr std::string_view kCompiled = "_orig_mod.";  // Parts of a model may be compiled, too.
  for (size_t at = name.find(kCompiled); at != std::string::npos; at = name.find(kCompiled, at))
    name.erase(at, kCompiled.size());
  while (name.starts_with(kParallel)) name.erase(0, kParallel.size());
  return name;
}

}  // namespace

void StoredTensor::read_floats(int64_t first, std::span<float> out) const {
  const size_t bytes = size_of(info.type);
  if (info.type == ElementType::f32) return read(first * bytes, std::as_writable_bytes(out));
  constexpr size_t kPiece = 2048;
  std::array<std::byte, kPiece * sizeof(double)> stored{};
  std::array<double, kPiece> values{};
  for (size_t done = 0; done < out.size(); done += kPiece) {
    const size_t count = std::min(kPiece, out.size() - done);
    read((first + done) * bytes, Bytes(stored).first(count * bytes));
    to_doubles(info.type, stored.data(), count, values.data());
    std::copy_n(values.begin(), count, &out[done]);
  }
}

bool StoredTensor::has_same_values(const StoredTensor& other) const {
  constexpr int64_t kPiece = 1 << 16;
  if (info.shape != other.info.shape) return false;
  std::vector<float> mine;
  std::vector<float> theirs;
  for (int64_t done = 0, count = element_count(info.shape); done < count && mine == theirs; done += kPiece) {
    mine.resize(std::min(kPiece, count - done));
    theirs.resize(mine.size());
    read_floats(done, mine);
    other.read_floats(done, theirs);
  }
  return mine == theirs;
}

WeightFiles::WeightFiles(const std::string& path, Tensors tensors)
    : label_(path), paths_{path}, tensors_(std::move(tensors)) {}

WeightFiles::WeightFiles(const fs::path& path, sys::Traffic& traffic) : label_(path) {
  if (!sys::is_folder(path)) {
    add_file(path, traffic);
  } else if (sys::is_there(path / kWeightsFile)) {
    add_file(path / kWeightsFile, traffic);
  } else if (sys::is_there(path / kShardIndex)) {
    for (const std::string& name : shard_names(path / kShardIndex)) add_file(path / name, traffic);
  } else {
    refuse("{} has neither {} nor {}; download them, or load the model in Python and save it with save_pretrained",
           label_, kWeightsFile, kShardIndex);
  }
}

bool WeightFiles::is_in(const fs::path& folder) {
  constexpr std::array kEndings{".safetensors", ".bin", ".pt", ".pth", ".h5", ".msgpack", ".gguf", ".onnx"};
  std::error_code ignored;
  return sys::is_there(folder / kShardIndex) ||
         std::any_of(fs::directory_iterator(folder, ignored), fs::directory_iterator(),
                     [&](const fs::path& path) { return contains(kEndings, path.extension()); });
}

void WeightFiles::add_file(const fs::path& path, sys::Traffic& traffic) {
  const auto file = std::make_shared<formats::SafetensorsFile>(open_weights(path, traffic));
  paths_.push_back(path);
  for (const std::string& name : file->names()) {
    const auto open = [file, name] {
      const formats::TensorEntry& tensor = *file->find(name);
      return StoredTensor{file->file()->label(),
                          file->describe(tensor),
                          [source = file->file(), start = tensor.offset](uint64_t offset, Bytes out) {
                            source->read_through(start + offset, out);
                          },
                          name,
                          file->file(),
                          tensor.offset};
    };
    if (!tensors_.emplace(name, open).second) io::refuse_damaged(label_, name + " is in two of its files");
    if (const std::string bare = without_wrappers(name); bare != name) wrapped_names_.emplace(bare, name);
  }
}

std::vector<std::string> WeightFiles::names() const { return keys_of(tensors_); }

std::optional<std::string> WeightFiles::find(const std::string& name) const {
  if (tensors_.contains(name)) return name;
  const auto wrapped = wrapped_names_.find(name);
  return wrapped == wrapped_names_.end() ? std::nullopt : std::optional(wrapped->second);
}

}  // namespace spillway::catalog
