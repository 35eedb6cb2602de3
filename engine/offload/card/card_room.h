#pragma once

#include "engine/offload/card/orders.h"

namespace spillway::offload {

/// Keeps what PyTorch's caching allocator reserves within the budget. A cap on the allocator would do that too, but
/// cuDNN answers a failed allocation by taking another algorithm, and the budget would change the bits. So storages
/// leave some headroom for fragments, and the cache is emptied before any allocation that might otherwise go over.
class CardRoom {
 public:
  /// The allocator grows by pages.
  CardRoom(Orders& orders, size_t vram, size_t page_bytes);

  /// `taken` is the size of the storages that the pool has on the card.
  void take(const CardReport& report, size_t taken);
  void begin_operation();

  /// Orders a measurement, unless the figures are those of this moment. Returns whether they are.
  bool measure();
  bool is_measuring() const { return is_measuring_; }
  bool is_stale() const;

  /// For the pool's storages.
  size_t limit() const;
  /// The least budget for an operation that takes so many bytes.
  size_t budget_for(size_t bytes) const;
  size_t vram() const { return vram_; }
  size_t reserved_peak() const { return reserved_peak_; }

  /// Whether so many bytes can be allocated now. If not, it has given orders, unless only evictions would help.
  bool admits(size_t bytes);
  /// By how much they might exceed the budget.
  size_t excess_of(size_t bytes) const;
  /// Counts an allocation or a free that has been ordered.
  void note_allocation(size_t bytes);
  void note_free() { is_measured_ = is_trimmed_ = false; }
  /// Lowers the limit so far that so many more bytes would be admitted with all the fragments that there are now.
  void squeeze(size_t taken, size_t bytes);

 private:
  Orders& orders_;
  size_t vram_;
  size_t page_bytes_;
  size_t headroom_;
  size_t overhead_ = 0;  // Allocated, but not by the pool: small tensors and the libraries' workspaces.
  size_t reserved_ = 0;  // At most.
  size_t reserved_peak_ = 0;
  size_t unmeasured_operations_ = 0;
  bool is_measuring_ = false;
  bool is_measured_ = false;
  bool is_trimmed_ = false;
  bool has_figures_ = false;
};

}  // namespace spillway::offload
