#pragma once

#include "datasets/formats/csv/table.h"
#include "datasets/formats/safetensors/safetensors.h"
#include "datasets/labels/stored_array.h"

namespace spillway::catalog {

/// `FILE[:NAME]`, taken apart. A file whose own name has a colon is recognised if it exists.
struct ArrayName {
  explicit ArrayName(const std::string& text);

  /// The file, or those that the pattern matches.
  std::vector<std::string> files() const;

  std::string path;
  std::string name;
};

/// Values in C order that a program holds, in memory or in scratch.
struct HeldArray {
  io::ArrayInfo info;
  std::function<std::unique_ptr<io::ByteSource>()> open_bytes;  ///< It keeps alive what it reads.
  labels::ArrayNotes notes{};
  std::vector<std::string> origins{};  ///< The `FILE[:NAME]` of each array that it was computed from.
};

/// Where an input's values are: in a user's files, or with the program.
struct ArraySource {
  std::string name{};  ///< `FILE[:NAME]`, unless they are held.
  std::shared_ptr<const HeldArray> held{};

  bool empty() const { return name.empty() && !held; }
  /// Those that no result may replace, each as `FILE[:NAME]`.
  std::vector<std::string> files() const { return held ? held->origins : std::vector{name}; }
};

// These take `FILE[:NAME]`, where FILE may be a pattern, and recognise the format from the content. They throw
// `InputError`. What they return may use `host` for as long as it lives.

std::shared_ptr<labels::StoredArray> open_array(const ArraySource& source, memory::Host& host,
                                                const io::ReadOptions& options = {});

/// All the arrays that FILE holds.
std::unique_ptr<labels::ArrayFile> open_array_file(const ArrayName& name, memory::Host& host,
                                                   const io::ReadOptions& options = {});

/// That of a plain file.
std::string format_name(const std::string& path, memory::Host& host);

/// The one that `wanted` names, or else the only one.
std::shared_ptr<labels::StoredArray> pick_array(labels::ArrayFile& file, const ArrayName& wanted);

/// Null unless FILE is text, or a ZIP archive of one table.
std::shared_ptr<const formats::Table> open_table(const ArrayName& name, memory::Host& host,
                                                 const io::ReadOptions& options = {});

/// Opens a file that must be safetensors, and says what to do about one that is not.
formats::SafetensorsFile open_weights(const std::string& path, sys::Traffic& traffic);

}  // namespace spillway::catalog
