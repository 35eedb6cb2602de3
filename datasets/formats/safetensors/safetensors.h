#pragma once

#include "datasets/labels/stored_array.h"
#include "engine/system/file.h"

namespace spillway::formats {

bool looks_like_safetensors(std::string_view start);

struct TensorEntry {
  std::string name;
  Shape shape;
  std::string dtype = "F32";
  uint64_t offset = 0;  ///< From the start of the file.
  uint64_t bytes = 0;
};

class SafetensorsFile final : public labels::ArrayFile {
 public:
  explicit SafetensorsFile(std::shared_ptr<sys::File> file);

  std::vector<std::string> names() override;
  std::shared_ptr<labels::StoredArray> open(const std::string& name) override;

  const std::shared_ptr<sys::File>& file() const { return file_; }

  /// Null if there is no such tensor.
  const TensorEntry* find(const std::string& name) const;

  /// Checks that the tensor is whole, and of a type that can be read.
  io::ArrayInfo describe(const TensorEntry& tensor) const;

 private:
  std::shared_ptr<sys::File> file_;
  std::vector<TensorEntry> tensors_;
};

/// Sets where each of these BF16, F32 or I64 tensors lies in a new file, and returns what precedes them.
std::string lay_out_safetensors(std::vector<TensorEntry>& tensors);

}  // namespace spillway::formats
