#pragma once

#include "engine/offload/spare_pages.h"

namespace spillway::offload {

/// Keeps the whole process near the budget, by its resident set. While it lives, malloc serves tensors of any size
/// from its heap and keeps what is freed, since a page that is used again costs no fault. That idle memory is handed
/// back only when its room is wanted. What the program holds besides tensors is taken from their budget, beyond an
/// allowance.
class Heap {
 public:
  /// Growth counts from now, but for the tensors that are `held` already.
  Heap(size_t ram, size_t held);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  /// For a forked child, which has no use for its parent's.
  static void restore_malloc();

  /// For tensors, beside an operation's `workspace`.
  size_t limit(size_t workspace) const;
  /// How much of the budget the program's other memory has taken.
  size_t lost_bytes() const;
  /// So much of the budget is pinned for a card.
  void set_lent(size_t bytes) { lent_ = bytes; }
  /// And so much more is about to be.
  void set_promised(size_t bytes) { promised_ = bytes; }
  /// What was in memory besides tensors, when that was last known.
  int64_t overhead() const { return overhead_; }
  /// How much of the resident set is of files.
  int64_t cached_bytes() const { return measure().cached; }

  /// `present` bytes of tensors are in memory. More are about to be read, and an operation will allocate some.
  void make_room(size_t present, size_t fetching = 0, size_t made = 0);

  /// Sees that malloc will serve so many bytes with huge pages. Where memory `is_scarce`, idle pages would not last
  /// until malloc hands them out again, so they are moved to where they are needed.
  void expect(size_t bytes, bool is_scarce);
  bool is_scarce() const { return is_scarce_; }
  /// Whether `make_room` can have these pages back once they are freed. Those of other threads' heaps may stay.
  static bool can_trim(ConstBytes pages);
  SparePages& spare() { return spare_; }

 private:
  struct Reading {
    int64_t resident = 0;
    int64_t cached = 0;
  };

  Reading measure() const;

  int64_t ram_;
  size_t lent_ = 0;
  size_t promised_ = 0;
  SparePages spare_;
  bool is_scarce_ = false;
  int statm_;
  int64_t baseline_;
  int64_t overhead_ = 0;
  std::byte* advised_end_;
  bool has_unmapped_code_ = false;
};

}  // namespace spillway::offload
