// What a front end says of an operation. Every field is a word of 64 bits, so that Python can pack them.
#pragma once

#include "engine/offload/storage_header.h"

namespace spillway::offload {

/// The bytes of a storage that one tensor covers.
struct Operand {
  enum Flag : uint8_t {
    written = 1,
    parameter = 2,  ///< The storage is a model's parameter, by which operations are told apart.
    unused = 4,     ///< The storage is only being made known, or held on the card.
    blank = 8,      ///< It is a result that holds nothing yet.
    exposed = 16,   ///< System calls may write to it between operations, as they may to a NumPy array.
    absent = 32,    ///< It is a blank result that has no memory on the card yet.
  };

  bool has(Flag flag) const { return (flags & flag) != 0; }

  Owner owner;
  const std::byte* first;
  uint64_t bytes;
  uint64_t flags;
  uint64_t number;  ///< Its place among the operation's tensors.
};

struct Operation {
  const char* name;    ///< One text for each operator, that lasts.
  uint64_t made;       ///< The bytes of its results.
  uint64_t workspace;  ///< What it takes besides, while it runs.
};

}  // namespace spillway::offload
