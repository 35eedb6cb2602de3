// Prefetch, advice and discard for managed memory, whose signatures differ between CUDA 12 and 13.
#pragma once

#include "engine/device/cuda/runtime.h"
#include "engine/device/gpu.h"

namespace spillway::cuda {

class ManagedHints {
 public:
  explicit ManagedHints(int device);

  /// Starts `move` for one block on `stream`. No kernel may still use a block that leaves the card.
  /// Returns whether the block's contents cross the link.
  bool start(std::byte* block, PageMove move, cudaStream_t stream) const;

 private:
  bool try_discard(std::byte* block, cudaStream_t stream) const;

  int device_;
  bool enabled_;  // Without hints the driver pages on demand, which is what they are measured against.
  bool may_discard_;
};

}  // namespace spillway::cuda
