#pragma once

#include "engine/expression/piece_kernels.h"

namespace spillway::expression {

/// A copy whose source lies unbroken along `walk.fast`, and its target along `walk.fastest`. Each point moves several
/// neighbours of the source, so that a line of memory is fetched once for them all. `walk.fast` counts such groups.
template <class Word>
struct CopyTransposed {
  static constexpr const char* kName = "copy: transpose";
  static constexpr int64_t kGroup = 8;
  static constexpr int64_t kCost = kGroup;

  device::View<const Word> in;
  device::View<Word> out;
  Walk walk;

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const uint32_t plane = static_cast<uint32_t>(row) / walk.fast.length;
    const int64_t i = plane / walk.slow.length;
    const int64_t j = plane % walk.slow.length;
    const int64_t k = static_cast<uint32_t>(row) % walk.fast.length * kGroup;
    const Word* from = in.data + i * walk.slowest.from_step + j * walk.slow.from_step + k;
    Word* to = out.data + i * walk.slowest.to_step + j * walk.slow.to_step + k * walk.fast.to_step;
    for (int64_t n = 0; n < kGroup; ++n) to[n * walk.fast.to_step + column] = from[column * walk.fastest.from_step + n];
  }
};

}  // namespace spillway::expression
