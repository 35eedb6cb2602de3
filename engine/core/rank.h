#pragma once

#include "engine/core/shape.h"

namespace spillway {

/// One of the processes that share a job.
struct Rank {
  /// It speaks for all, and writes the results.
  static constexpr int kLeader = 0;

  int number = kLeader;
  int count = 1;

  bool leads() const { return number == kLeader; }
  bool is_alone() const { return count == 1; }
  Range share_of(int64_t total) const { return even_part(total, count, number); }
};

}  // namespace spillway
