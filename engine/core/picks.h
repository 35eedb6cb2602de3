#pragma once

#include <algorithm>

#include "engine/core/shape.h"

namespace spillway {

/// Places along one axis, in any order. They are kept as runs of equal steps, so a slice of any length is one entry.
class Picks {
 public:
  struct Run {
    int64_t at;  ///< How many places come before it.
    int64_t first;
    int64_t count;
    int64_t step;
  };

  Picks() = default;
  Picks(int64_t first, int64_t count, int64_t step = 1) : runs_{{0, first, count, step}} {}

  void add(int64_t place) {
    if (!runs_.empty()) {
      Run& last = runs_.back();
      if (last.count == 1) last.step = place - last.first;
      if (place == last.first + last.count * last.step) return static_cast<void>(++last.count);
    }
    runs_.push_back({size(), place, 1, 1});
  }

  const std::vector<Run>& runs() const { return runs_; }
  int64_t size() const { return runs_.empty() ? 0 : runs_.back().at + runs_.back().count; }

  /// The run that holds the pick with this number.
  std::vector<Run>::const_iterator run_of(int64_t number) const {
    return std::ranges::upper_bound(runs_, number, {}, &Run::at) - 1;
  }
  int64_t operator[](int64_t number) const {
    const Run& run = *run_of(number);
    return run.first + (number - run.at) * run.step;
  }

 private:
  std::vector<Run> runs_;
};

}  // namespace spillway
