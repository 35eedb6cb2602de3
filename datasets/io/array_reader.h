#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/core/element_type.h"
#include "engine/core/shape.h"
#include "engine/memory/host_buffer.h"

namespace spillway::io {

struct ArrayInfo {
  std::string label;  ///< As the user would name it: "mnist.npz:x_train".
  Shape shape;
  ElementType type = ElementType::u8;
  bool is_boolean = false;  ///< Its numbers are truth values, 0 or 1.

  /// A row is one step along the first axis.
  int64_t rows() const { return shape.empty() ? 1 : shape.front(); }
  Shape row_shape() const { return shape.empty() ? shape : Shape(shape.begin() + 1, shape.end()); }
  int64_t row_elements() const { return shape.empty() ? 1 : element_count(std::span(shape).subspan(1)); }
  size_t row_bytes() const { return row_elements() * size_of(type); }
  size_t bytes() const { return rows() * row_bytes(); }
};

/// What it costs to read a part of an array.
struct ReadCosts {
  int64_t granule_rows = 1;  ///< Reading any row of an aligned run of this many costs as much as reading all.
  bool seekable = true;      ///< If not, one thread must read, and going back starts again from the top.
  bool in_memory = false;    ///< Then any part costs only its copy.
  bool is_raw = false;       ///< Its numbers lie in one run of each of its files, which open again without a library.
};

/// Reads rows of one array, in C order and this machine's byte order.
class ArrayReader {
 public:
  explicit ArrayReader(ArrayInfo info, ReadCosts costs = {});
  virtual ~ArrayReader() = default;

  const ArrayInfo& info() const { return info_; }
  const ReadCosts& costs() const { return costs_; }

  /// The workspace for reading that many rows, in whole pages. Given a multiple, a reader may use as many threads.
  virtual size_t workspace_bytes(int64_t rows) const = 0;

  /// `workspace` is aligned to a page. Several threads may call this at once if the array is seekable.
  virtual void read(Range rows, Bytes out, Bytes workspace) = 0;

  /// The same, to a place in `room` of the reader's choice. A plain file needs no copy where that is aligned to a page
  /// and has `room_to_read`.
  virtual ConstBytes read_within(Range rows, Bytes room, Bytes workspace);
  size_t room_to_read(int64_t rows) const;

 private:
  ArrayInfo info_;
  ReadCosts costs_;
};

/// Throws `InputError` for a shape that no file could hold.
void require_possible_shape(const ArrayInfo& info);

/// Throws `InputError` for a file of ours from a later release.
void require_known_version(const std::string& label, double version, int newest);

/// Turns each number of `element_bytes` round.
void swap_bytes(Bytes numbers, size_t element_bytes);

/// Throws the `InputError` for an array that holds `what` in place of plain numbers.
[[noreturn]] void refuse_elements(const std::string& label, const std::string& what);

/// Throws the `InputError` for a file that breaks the rules of its format.
[[noreturn]] void refuse_damaged(const std::string& label, const std::string& symptom);

}  // namespace spillway::io
