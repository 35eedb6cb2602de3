#include "engine/expression/groups.h"

#include <algorithm>

namespace spillway::expression {
namespace {

class ListedGroups final : public Groups {
 public:
  ListedGroups(std::vector<Run> runs, int64_t count) : runs_(std::move(runs)), groups_(count) {
    for (const auto& [places, group] : runs_) {
      auto& [size, extent] = groups_[group];
      interleave_ |= size > 0;
      if (size == 0) extent.first = places.first;
      extent.count = places.end() - extent.first;
      size += places.count;
    }
  }

  int64_t count() const override { return std::ssize(groups_); }
  Run run(int64_t number) const override { return runs_[number]; }
  int64_t size(int64_t group) const override { return groups_[group].first; }
  Range extent(int64_t group) const override { return groups_[group].second; }
  bool interleave() const override { return interleave_; }

  Range runs_within(Range places) const override {
    const auto first =
        std::ranges::partition_point(runs_, [&](const Run& run) { return run.places.end() <= places.first; });
    const auto end =
        std::ranges::partition_point(runs_, [&](const Run& run) { return run.places.first < places.end(); });
    return {first - runs_.begin(), end - first};
  }

 private:
  std::vector<Run> runs_;
  std::vector<std::pair<int64_t, Range>> groups_;
  bool interleave_ = false;
};

class Windows final : public Groups {
 public:
  Windows(int64_t length, int64_t before, int64_t after) : all_{0, length}, before_(before), after_(after) {}

  int64_t count() const override { return all_.count; }
  Run run(int64_t number) const override { return {extent(number), number}; }
  int64_t size(int64_t group) const override { return extent(group).count; }
  Range extent(int64_t group) const override { return all_.overlap({group - before_, before_ + 1 + after_}); }
  bool interleave() const override { return false; }

  Range runs_within(Range places) const override {
    return all_.overlap({places.first - after_, after_ + places.count + before_});
  }

 private:
  Range all_;
  int64_t before_;
  int64_t after_;
};

}  // namespace

GroupsPtr listed_groups(std::vector<Groups::Run> runs, int64_t count) {
  return std::make_shared<ListedGroups>(std::move(runs), count);
}

GroupsPtr windows(int64_t length, int64_t before, int64_t after) {
  return std::make_shared<Windows>(length, before, after);
}

}  // namespace spillway::expression
