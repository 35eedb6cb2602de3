// Reads a block whose elements lie apart in a file. Runs with short gaps between them are gathered into one read.
#pragma once

#include "datasets/io/byte_source.h"
#include "engine/core/box_copy.h"

namespace spillway::io {

/// Reading through a gap of up to this costs less than another system call.
inline constexpr int64_t kWidestGap = 8 * kKiB;

/// Where the elements of a block lie in a source.
struct StridedBlock {
  uint64_t offset;
  Shape shape;
  Shape strides;  ///< In bytes, from the largest to the smallest.
  size_t element_bytes;

  /// `part` of what lies in C order from `offset` on, and holds `box`.
  static StridedBlock within(uint64_t offset, const Box& box, const Box& part, size_t element_bytes);

  /// The part that one read of up to `room` bytes brings.
  Shape gathered(size_t room) const;
  /// The bytes from the first element of such a part to the end of its last.
  size_t span_of(const Shape& part) const;
};

/// `workspace` is whole pages, and may be empty. The longer it is, the longer are the reads.
void read_strided(ByteSource& source, const StridedBlock& block, const Strided<std::byte>& out, Bytes workspace);

}  // namespace spillway::io
