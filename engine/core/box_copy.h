#pragma once

#include "engine/core/box.h"

namespace spillway {

/// Where the elements of a block lie in memory. Strides are in bytes.
template <class Byte>
struct Strided {
  Byte* data;
  Shape strides;
};

/// In C order.
Shape byte_strides(const Shape& shape, size_t element_bytes);

/// Where `part` lies in memory that holds `box` in C order.
template <class Byte>
Strided<Byte> part_of(Byte* data, const Box& box, const Box& part, size_t element_bytes) {
  Shape strides = byte_strides(shape_of(box), element_bytes);
  for (size_t axis = 0; axis < box.size(); ++axis) data += (part[axis].first - box[axis].first) * strides[axis];
  return {data, std::move(strides)};
}

/// On the host, between any two layouts. Elements have 1, 2, 4 or 8 bytes.
void copy_block(const Shape& shape, const Strided<const std::byte>& from, const Strided<std::byte>& to,
                size_t element_bytes);

/// Copies what two boxes in C order share, which must be something.
void copy_overlap(const std::byte* from, const Box& from_box, std::byte* to, const Box& to_box, size_t element_bytes);

}  // namespace spillway
