#pragma once

#include "engine/expression/piece.h"
#include "engine/expression/piece_kernels.h"

namespace spillway::expression {

/// A box of elements, and where they lie on both sides.
struct StridedCopy {
  Shape lengths;
  Placing from;
  Placing to;

  /// At least four axes, without those of one element, and with those joined that continue each other on both sides.
  std::vector<WalkAxis> simplest_walk() const;

  /// Itself, and the copies that fill the ghost cells which stand for its `columns` of a line. `source_of` gives the
  /// column that a ghost stands for.
  std::vector<StridedCopy> with_ghosts(Range columns, int64_t line_length, int64_t halo,
                                       const std::function<int64_t(int64_t)>& source_of) const;

  /// Within a task. On the CPU it keeps to the calling thread, in whose cache the elements then are.
  void run(device::Device& device, ElementType type, const std::byte* source, std::byte* target) const;
};

/// One task for them all.
void submit_copies(schedule::TaskQueue& queue, const std::vector<StridedCopy>& copies, ElementType type,
                   schedule::Access from, schedule::Access to);

}  // namespace spillway::expression
