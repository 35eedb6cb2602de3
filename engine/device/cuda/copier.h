#pragma once

#include <array>

#include "engine/device/cuda/runtime.h"
#include "engine/memory/host_buffer.h"

namespace spillway::cuda {

/// Copies in one direction on a stream of its own. Pageable memory passes through a ring of pinned buffers, so
/// that the link carries one piece while the CPU moves the next.
class Copier {
 public:
  /// Makes do with a smaller ring, or with none, where pinning is refused.
  explicit Copier(size_t ring_bytes);

  cudaStream_t stream() const { return stream_.get(); }
  void wait() const;

  void upload(ConstBytes from, std::byte* to, bool pinned);
  void download(const std::byte* from, Bytes to, bool pinned);

 private:
  static constexpr size_t kSlots = 4;

  std::byte* slot(size_t piece) const { return ring_.get() + piece % kSlots * slot_bytes_; }
  void start_piece(size_t piece, void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
  void wait_for_piece(size_t piece) const;

  Stream stream_ = create_stream();
  PinnedBuffer ring_;
  size_t slot_bytes_ = 0;
  std::array<Event, kSlots> copied_;
};

}  // namespace spillway::cuda
