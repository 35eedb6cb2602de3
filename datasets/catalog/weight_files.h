#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "datasets/io/array_reader.h"
#include "engine/system/file.h"

namespace spillway::catalog {

inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kShardIndex = "model.safetensors.index.json";

struct StoredTensor {
  std::string path;  ///< Of its file.
  io::ArrayInfo info;
  /// Reads from an offset into its numbers in C order, from any thread.
  std::function<void(uint64_t offset, Bytes out)> read;
  // Only for a tensor in safetensors.
  std::string name{};
  std::shared_ptr<const sys::File> file{};
  uint64_t offset = 0;

  void read_floats(int64_t first, std::span<float> out) const;
  bool has_same_values(const StoredTensor& other) const;
};

/// Tensors by name. The prefixes that DataParallel and torch.compile add to names may be left out.
class WeightFiles {
 public:
  /// Opening a tensor checks it, and throws `InputError`.
  using Tensors = std::map<std::string, std::function<StoredTensor()>>;

  /// A safetensors file, or a folder that has one or Hugging Face's shards. Throws `InputError`.
  WeightFiles(const std::filesystem::path& path, sys::Traffic& traffic);
  /// Tensors that lie in a file of another kind.
  WeightFiles(const std::string& path, Tensors tensors);

  /// Whether a folder has weights of any kind, even of one that cannot be read.
  static bool is_in(const std::filesystem::path& folder);

  const std::string& label() const { return label_; }
  /// As they are stored.
  std::vector<std::string> names() const;
  const std::vector<std::string>& paths() const { return paths_; }
  /// The name under which a tensor is stored, if it is.
  std::optional<std::string> find(const std::string& name) const;
  StoredTensor open(const std::string& stored_name) const { return tensors_.at(stored_name)(); }

 private:
  void add_file(const std::filesystem::path& path, sys::Traffic& traffic);

  std::string label_;
  std::vector<std::string> paths_;
  Tensors tensors_;
  std::map<std::string, std::string> wrapped_names_;  // By the name without its prefixes.
};

}  // namespace spillway::catalog
