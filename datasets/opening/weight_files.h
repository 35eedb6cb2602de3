#pragma once

#include <filesystem>
#include <map>

#include "datasets/formats/safetensors.h"

namespace spillway {

inline constexpr const char* kWeightsFile = "model.safetensors";

struct StoredTensor {
  std::shared_ptr<File> file;
  ArrayInfo info;
  uint64_t offset;
};

/// Weights in a safetensors file, or in a folder that has them whole or in Hugging Face's shards.
class WeightFiles {
 public:
  /// Throws `InputError`.
  WeightFiles(const std::filesystem::path& path, Traffic& traffic);

  /// Whether a folder has weights of any kind, even of one that cannot be read.
  static bool is_in(const std::filesystem::path& folder);

  const std::string& label() const { return label_; }
  std::vector<std::string> names() const;
  std::vector<std::string> paths() const;
  bool has(const std::string& name) const { return file_of_.contains(name); }
  StoredTensor open(const std::string& name) const;

 private:
  void add_file(const std::filesystem::path& path, Traffic& traffic);

  std::string label_;
  std::vector<SafetensorsFile> files_;
  std::map<std::string, size_t> file_of_;
};

}  // namespace spillway
