// Sets of places along an axis, each of which gives one result.
#pragma once

#include <memory>
#include <vector>

#include "engine/core/shape.h"

namespace spillway::expression {

class Groups {
 public:
  /// Neighbouring places of one group.
  struct Run {
    Range places;
    int64_t group;
  };

  virtual ~Groups() = default;

  virtual int64_t count() const = 0;
  /// Runs are numbered so that both their first places and their last ones rise.
  virtual Run run(int64_t number) const = 0;
  /// The numbers of those that reach into `places`.
  virtual Range runs_within(Range places) const = 0;
  virtual int64_t size(int64_t group) const = 0;
  /// From its first place to its last.
  virtual Range extent(int64_t group) const = 0;
  /// Whether some group has several runs.
  virtual bool interleave() const = 0;
};

using GroupsPtr = std::shared_ptr<const Groups>;

/// Collects runs, which come in order and do not overlap. A group may have none, and so may a place.
class GroupList {
 public:
  /// Runs of one length that follow each other, as do their groups. The hours of a day are one.
  struct Cycle {
    Groups::Run first;
    int64_t number;  ///< Of that run.
    int64_t runs;

    Groups::Run run(int64_t own) const {
      return {{first.places.first + own * first.places.count, first.places.count}, first.group + own};
    }
  };

  void add(const Groups::Run& run);
  size_t cycles() const { return cycles_.size(); }
  /// It is empty afterwards.
  GroupsPtr groups(int64_t count);

 private:
  std::vector<Cycle> cycles_;
};

GroupsPtr one_group(int64_t length);

/// A window for each place of an axis, which reaches so far before and after it, but not past the ends.
GroupsPtr windows(int64_t length, int64_t before, int64_t after);

}  // namespace spillway::expression
