#include "engine/expression/groups.h"

#include <algorithm>
#include <utility>

namespace spillway::expression {
namespace {

class ListedGroups final : public Groups {
 public:
  using Cycle = GroupList::Cycle;

  ListedGroups(std::vector<Cycle> cycles, int64_t count) : cycles_(std::move(cycles)), groups_(count) {
    for (const Cycle& cycle : cycles_) {
      for (int64_t own = 0; own < cycle.runs; ++own) {
        const auto [places, group] = cycle.run(own);
        auto& [size, extent] = groups_[group];
        interleave_ |= size > 0;
        if (size == 0) extent.first = places.first;
        extent.count = places.end() - extent.first;
        size += places.count;
      }
    }
  }

  int64_t count() const override { return std::ssize(groups_); }
  Run run(int64_t number) const override {
    const Cycle& cycle = std::ranges::upper_bound(cycles_, number, {}, &Cycle::number)[-1];
    return cycle.run(number - cycle.number);
  }
  int64_t size(int64_t group) const override { return groups_[group].first; }
  Range extent(int64_t group) const override { return groups_[group].second; }
  bool interleave() const override { return interleave_; }

  Range runs_within(Range places) const override {
    const int64_t first = runs_before(places.first, false);
    return {first, runs_before(places.end(), true) - first};
  }

 private:
  /// How many runs lie wholly before `place`, or with `partly` begin before it.
  int64_t runs_before(int64_t place, bool partly) const {
    const auto after =
        std::ranges::partition_point(cycles_, [&](const Cycle& one) { return one.first.places.first < place; });
    if (after == cycles_.begin()) return 0;
    const Cycle& cycle = after[-1];
    const auto [start, length] = cycle.first.places;
    return cycle.number + std::min(cycle.runs, (place - start + (partly ? length - 1 : 0)) / length);
  }

  std::vector<Cycle> cycles_;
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

void GroupList::add(const Groups::Run& run) {
  if (cycles_.empty()) return cycles_.push_back({run, 0, 1});
  Cycle& last = cycles_.back();
  const Groups::Run next = last.run(last.runs);
  if (next.group == run.group && next.places == run.places) return static_cast<void>(++last.runs);
  cycles_.push_back({run, last.number + last.runs, 1});
}

GroupsPtr GroupList::groups(int64_t count) { return std::make_shared<ListedGroups>(std::exchange(cycles_, {}), count); }

GroupsPtr one_group(int64_t length) {
  GroupList list;
  list.add({{0, length}, 0});
  return list.groups(1);
}

GroupsPtr windows(int64_t length, int64_t before, int64_t after) {
  return std::make_shared<Windows>(length, before, after);
}

}  // namespace spillway::expression
