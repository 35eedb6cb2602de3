#pragma once

#include "engine/core/rank.h"

namespace spillway::tiles {

/// The samples of a batch that one rank takes. Where there are too few for all, the last ranks are idle: they go
/// through the motions with one blank sample, whose numbers nobody uses.
struct Portion {
  int64_t batch_samples = 1;
  Rank rank{};
  Range tokens{};  ///< Where samples differ in length: this rank's among those of the batch.

  Range own() const { return rank.share_of(batch_samples); }
  bool is_idle() const { return rank.number >= busy_ranks(); }
  int busy_ranks() const { return static_cast<int>(std::min<int64_t>(batch_samples, rank.count)); }
  /// With an idle rank's blank one.
  int64_t samples() const { return std::max<int64_t>(1, own().count); }

  /// Given how many rows, numbers or the like this rank's samples have, how many the whole batch has.
  int64_t in_batch(int64_t count) const { return count / samples() * batch_samples; }
  /// Likewise, how many the ranks before this one have.
  int64_t before(int64_t count) const {
    return tokens.count > 0 ? count / tokens.count * tokens.first : count / samples() * own().first;
  }
};

}  // namespace spillway::tiles
