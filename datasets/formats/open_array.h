#pragma once

#include "datasets/formats/array_reader.h"
#include "datasets/formats/safetensors.h"

namespace spillway {

/// `FILE[:NAME]`, taken apart. A file whose own name has a colon is recognised if it exists.
struct ArrayName {
  explicit ArrayName(const std::string& text);

  std::string path;
  std::string name;
};

/// Opens `FILE[:NAME]`, recognising the format from the content. Throws `InputError`.
std::shared_ptr<ArrayReader> open_array(const std::string& text, Traffic& traffic);

/// Throws `InputError` for a file that is not one of `wanted_formats`, saying what it is if that can be told.
[[noreturn]] void refuse_format(const std::shared_ptr<File>& file, std::string_view wanted_formats);

/// Opens a file that must be safetensors, and says what to do about one that is not.
SafetensorsFile open_weights(const std::string& path, Traffic& traffic);

}  // namespace spillway
