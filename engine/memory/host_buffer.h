#pragma once

#include <cstddef>
#include <span>

#include "engine/memory/budget.h"

namespace spillway {

/// The alignment that direct I/O needs, and the grain of every slot of memory.
inline constexpr size_t kPageBytes = 4096;

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

/// Page-aligned address space that takes memory only as it is touched. Its owner counts what it uses.
class Mapping {
 public:
  explicit Mapping(size_t bytes);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

/// Page-aligned host memory, counted against a budget.
class HostBuffer {
 public:
  HostBuffer(Budget& budget, size_t bytes, const char* purpose)
      : reservation_(budget, bytes, purpose), mapping_(bytes) {}

  Bytes bytes() const { return mapping_.bytes(); }

 private:
  Reservation reservation_;
  Mapping mapping_;
};

}  // namespace spillway
