#pragma once

#include "datasets/io/codecs.h"
#include "datasets/labels/stored_array.h"
#include "engine/memory/host.h"
#include "engine/system/output.h"

namespace spillway::formats {

/// What is to be written. `notes.chunk` is the user's choice, if any.
struct ArrayPlan {
  Shape shape;
  ElementType type;
  labels::ArrayNotes notes;
  bool is_boolean = false;  ///< Its type is uint8, and a format that has truth values stores it as those.
  std::optional<io::Compression> compression{};  ///< Without it, the format's usual one.
  Shape shard{};                                 ///< Of Zarr: the chunks within this shape share a file.
  std::optional<int> zarr_format{};
};

/// Where an array is to be written.
struct Destination {
  std::string path;
  std::string name{};
};

/// Writes an array box by box, from one thread at a time. The file appears whole or not at all.
class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;

  /// Boxes must be multiples of this, and come in C order. Empty if any will do.
  virtual Shape unit() const { return {}; }
  /// What a library takes while it writes.
  virtual size_t workspace_bytes() const { return 0; }

  virtual void write(const Box& box, ConstBytes values) = 0;
  virtual void commit() = 0;
};

/// Writes all the arrays of a `FilePlan`, which may take turns. As an `ArrayWriter` it stands for the first.
class FileWriter : public ArrayWriter {
 public:
  /// By its path. The arrays' workspaces add up to the file's, and only `commit` of the whole file counts.
  virtual ArrayWriter& array(const std::string& path) = 0;
};

}  // namespace spillway::formats
