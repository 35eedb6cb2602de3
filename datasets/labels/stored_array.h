#pragma once

#include <functional>

#include "datasets/io/array_reader.h"
#include "datasets/labels/coordinates.h"
#include "engine/memory/host.h"

namespace spillway::labels {

struct ShardNote {
  std::string path;
  int64_t rows;
};

/// An array's labels, and how its file stores it.
struct ArrayNotes : Labels {
  Shape chunk{};  ///< Empty unless it is stored in chunks.
  std::string compression{};
  std::optional<ElementType> whole_type{};  ///< Where integers come as floats, since some may be missing.
  std::vector<std::string> columns{};       ///< Their names, if it is part of a table.
  std::vector<ShardNote> shards{};          ///< The files that its first axis is joined from, in order.
  int64_t files = 1;
  size_t file_axis = 0;  ///< Along which the files follow each other.
};

/// An array of a user's file, of which any box can be read. Missing values are NaN.
class StoredArray : public io::ArrayReader {
 public:
  using io::ArrayReader::ArrayReader;

  /// `workspace` is at least `box_workspace_bytes` of the box's size.
  virtual void read_box(const Box& box, Bytes out, Bytes workspace) = 0;
  virtual size_t box_workspace_bytes(int64_t elements) const = 0;
  /// Nothing unless the box is one long run of a plain file. `read_box` then also takes an `out` that begins this many
  /// bytes into a `workspace` of whole pages, and has the disk deliver it there without a copy.
  virtual std::optional<size_t> lead_in_place(const Box& /*box*/) const { return std::nullopt; }

  size_t workspace_bytes(int64_t rows) const final { return box_workspace_bytes(rows * info().row_elements()); }

  void read(Range rows, Bytes out, Bytes workspace) final {
    Box box = whole_box(info().shape);
    if (!box.empty()) box[0] = rows;
    if (!out.empty()) read_box(box, out, workspace);
  }

  /// For an array in Fortran's order: the same with its axes reversed, and so in C order. Otherwise null.
  virtual std::shared_ptr<StoredArray> reversed() const { return nullptr; }

  /// Reads a box as doubles, outside a job's tasks or beside them.
  void read_doubles(const Box& box, std::span<double> out, memory::Host& host);

  ArrayNotes notes;
  /// A quick way to open the same values again, without their labels, once this has been closed.
  struct Shortcut {
    std::string path;
    std::function<std::shared_ptr<StoredArray>()> open;
  } shortcut;
};

/// A file that holds arrays by name.
class ArrayFile {
 public:
  virtual ~ArrayFile() = default;

  virtual std::vector<std::string> names() = 0;
  /// Those of `names` that are not the coordinates of others.
  virtual std::vector<std::string> fields() { return names(); }
  /// Its variables that `names` leaves out, since they are not numbers.
  virtual std::vector<std::string> other_names() { return {}; }
  /// Null if there is no such array.
  virtual std::shared_ptr<StoredArray> open(const std::string& name) = 0;
  /// What the file's name alone stands for, though it holds several arrays; or null.
  virtual std::shared_ptr<StoredArray> open_unnamed() { return nullptr; }
};

/// Memory for one read beside the tiles. A small one fits in the program's own allowance, and a large one is charged.
class SideBuffer {
 public:
  SideBuffer(memory::Host& host, size_t bytes);
  Bytes bytes() const { return {memory_.get(), bytes_}; }

 private:
  memory::Reservation charge_;
  size_t bytes_;
  std::unique_ptr<std::byte, decltype(&std::free)> memory_;
};

/// Turns the `count` numbers of type `from` at the start of `numbers` into floats or doubles, which fill it.
void widen_in_place(Bytes numbers, size_t count, ElementType from, ElementType to,
                    const std::function<void(std::span<double>)>& adjust = {});

}  // namespace spillway::labels
