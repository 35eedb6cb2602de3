#pragma once

#include "datasets/formats/array_writer.h"
#include "datasets/io/byte_source.h"
#include "datasets/io/read_options.h"
#include "engine/core/registry.h"

namespace spillway::formats {

struct FileChanges;
struct FilePlan;

/// A user's file, as each format is shown it.
struct InputFile {
  std::shared_ptr<sys::File> file;  ///< Its label is its path.
  std::string label;                ///< What messages call it.
  std::string wanted;               ///< The name of the array that will be asked for, or nothing.
  std::string start;                ///< Its first bytes, after any gzip has been undone.
  memory::Host& host;
  io::ReadOptions options;
  /// Opens another file in this one's place, such as the unpacked member of an archive.
  std::function<std::unique_ptr<labels::ArrayFile>(const std::string& path)> open_instead;
};

/// A format adds itself to the catalog with a `Registered<Format>` in one of its own files.
struct Format {
  std::string name;
  /// Where two formats recognise a file, the lower takes it. A signature has 0, and anything weaker has more.
  int doubt = 0;
  bool may_be_gzipped = false;
  bool (*recognises)(const InputFile&) = nullptr;
  std::unique_ptr<labels::ArrayFile> (*open)(const InputFile&) = nullptr;

  // The rest is for a format that is written too.

  std::vector<std::string> endings{};
  bool has_names = false;
  bool holds_several = false;  ///< Then it also has chunks and compression, and `define` in place of `create`.
  bool has_float16 = false;
  bool is_text = false;
  std::unique_ptr<ArrayWriter> (*create)(const Destination&, const ArrayPlan&, bool adds, memory::Host&) = nullptr;
  /// Leaves an HDF5 file that lacks only the values of the new variables.
  FileChanges (*define)(sys::OutputFile&, const FilePlan&, memory::Host&) = nullptr;
  /// In place of `define`, for a format whose results are folders. `plan.adds` keeps the arrays that are there.
  std::unique_ptr<FileWriter> (*create_folder)(const std::string& path, const FilePlan&, memory::Host&) = nullptr;
};

/// For a format that holds one array, without a name.
std::unique_ptr<labels::ArrayFile> lone_array(std::shared_ptr<labels::StoredArray> array);

}  // namespace spillway::formats
