#pragma once

#include <vector>

#include "engine/core/shape.h"

namespace spillway::nn {

/// How the tokens of a batch, which lie one after another, divide into sequences.
struct Sequences {
  int64_t context = 0;             ///< The most tokens that one may have.
  std::vector<int64_t> lengths{};  ///< Empty if each has that many.

  /// The tokens of each sequence, or of all together if they are alike.
  std::vector<Range> runs(int64_t tokens) const {
    if (lengths.empty()) return {{0, tokens}};
    std::vector<Range> found;
    found.reserve(lengths.size());
    for (const int64_t length : lengths) found.push_back({found.empty() ? 0 : found.back().end(), length});
    return found;
  }
};

}  // namespace spillway::nn
