// groupby, resample and rolling.
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/grouping.h"
#include "apps/jobs/compute/promotion.h"
#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Statistic;

std::vector<bool> only_axis(const Labelled& array, size_t axis, const std::vector<bool>& named, const std::string& by) {
  std::vector<bool> reduced(array.shape().size());
  reduced[axis] = true;
  if (!named.empty() && named != reduced)
    refuse("after {}, a reduction goes along that axis alone; reduce the others before or after it", by);
  return reduced;
}

class Grouped final : public Pending {
 public:
  /// Groupings of one array with the same `key` are the same.
  Grouped(std::string name, std::string key, Grouping grouping)
      : name_(std::move(name)), key_(std::move(key)), grouping_(std::move(grouping)) {}

  std::string name() const override { return name_; }

  Labelled reduce(const Labelled& array, const std::vector<bool>& named, const Statistic& statistic,
                  Reducer& reducer) const override {
    const auto& [axis, groups, names] = grouping_;
    const std::vector<bool> reduced = only_axis(array, axis, named, name_);
    if (statistic.kind == Statistic::Kind::quantile &&
        groups->runs_within({0, array.shape()[axis]}).count > kMostGroups)
      refuse("for a quantile the group may change {} times along the axis; take a part of it at a time", kMostGroups);
    Labelled result = as_statistic(reducer.statistic_of_groups(array, axis, groups, key_, statistic), array, reduced,
                                   statistic, true);
    labels::Axis& own = result.notes.axes[axis];
    own = new_axis(names.name, own);
    std::erase_if(result.notes.coordinates,
                  [&](const labels::Coordinate& old) { return old.name == grouping_.names.name; });
    result.notes.coordinates.push_back(names);
    return result;
  }

  std::optional<Labelled> spread(const Labelled& array, const Labelled& other) const override {
    const auto& [axis, groups, names] = grouping_;
    const labels::Coordinate* const known = other.notes.find(names.name);
    if (!known || known->axes.size() != 1)
      refuse("beside {}, the other operand needs an axis '{}', as a reduction of the groups has", name_, names.name);
    const Shape places = places_of_groups(*known);
    Picks picks;
    Picks own_groups;
    for (int64_t number = 0; number < groups->runs_within({0, array.shape()[axis]}).count; ++number) {
      const auto [run, group] = groups->run(number);
      for (int64_t place = run.first; place < run.end() && picks.size() == place; ++place) {
        picks.add(places[group]);
        own_groups.add(group);
      }
    }
    if (picks.size() < array.shape()[axis]) refuse("some places are in no group; leave them out with a slice");
    const size_t other_axis = known->axes[0];
    Labelled result = pick(other, other_axis, picks);
    result.notes.clear(other_axis);
    result.notes.axes[other_axis] = array.notes.axes[axis];
    if (!is_resampled())
      result.notes.coordinates.push_back(
          {names.name, {other_axis}, names.values.picked(0, own_groups), names.attributes});
    return result;
  }

 private:
  bool is_resampled() const { return name_ == "resample"; }

  /// Where `other` has each group that has places.
  Shape places_of_groups(const labels::Coordinate& other) const {
    std::map<std::string, int64_t> by_name;
    for (int64_t place = 0; place < other.values.size(); ++place) {
      if (!by_name.emplace(other.show(place), place).second)
        refuse("the other operand has the {} {} twice; give each once", other.name, other.show(place));
    }
    Shape places(grouping_.groups->count());
    for (int64_t group = 0; group < std::ssize(places); ++group) {
      if (grouping_.groups->size(group) == 0) continue;
      const std::string name = grouping_.names.show(group);
      if (!by_name.contains(name))
        refuse("the other operand lacks the {} {}; make it from a period that has every group", other.name, name);
      places[group] = by_name.at(name);
    }
    return places;
  }

  std::string name_;
  std::string key_;
  Grouping grouping_;
};

/// As in xarray, a window has a result if enough of its values are not NaN, whatever the reduction is called.
class Rolling final : public Pending {
 public:
  Rolling(size_t axis, int64_t window, int64_t after, int64_t least)
      : axis_(axis), window_(window), after_(after), least_(least) {}

  std::string name() const override { return "rolling"; }

  Labelled reduce(const Labelled& array, const std::vector<bool>& named, const Statistic& wanted,
                  Reducer& reducer) const override {
    const std::vector<bool> reduced = only_axis(array, axis_, named, name());
    Statistic statistic = wanted;
    statistic.skips_nan = true;
    statistic.least_count = std::max(wanted.least_count, static_cast<double>(least_));
    const expression::GroupsPtr windows = expression::windows(array.shape()[axis_], window_ - 1 - after_, after_);
    const expression::NodePtr node =
        statistic.kind == Statistic::Kind::quantile
            ? reducer.statistic_of_groups(array, axis_, windows, fmt::format("rolling {} {}", window_, after_),
                                          statistic)
            : expression::rolling_node(array.node, axis_, windows, statistic, arithmetic_type({array}));
    Labelled result = as_statistic(node, array, reduced, statistic, true);
    result.notes.coordinates = array.notes.coordinates;
    return result;
  }

 private:
  size_t axis_;
  int64_t window_;
  int64_t after_;
  int64_t least_;
};

template <class Kind, class... Part>
Labelled with_pending(Labelled array, Part... parts) {
  array.pending = std::make_shared<Kind>(std::move(parts)...);
  return array;
}

/// The one setting that has the name of an axis.
std::pair<std::string, io::Json> axis_setting(const Arguments& in, const char* example) {
  if (in.by_axis.size() != 1) refuse("this takes one axis and no other settings than in {}", example);
  return {in.by_axis.begin().key(), in.by_axis.front()};
}

Labelled groupby(const Arguments& in, Reducer& /*reducer*/) {
  const std::string key = text_of(in["group"], "what to group by");
  return with_pending<Grouped>(in.arrays[0], "groupby", key, group_by(in.arrays[0], key));
}

Labelled resample(const Arguments& in, Reducer& /*reducer*/) {
  const auto [name, frequency] = axis_setting(in, "resample(time='YS', closed='left', label='left')");
  const labels::Coordinate& dates = dates_named(in.arrays[0], name);
  return with_pending<Grouped>(in.arrays[0], "resample", io::json_text({frequency, in["closed"], dates.name}),
                               group_periods(dates, text_of(frequency, "a frequency"), in));
}

Labelled rolling(const Arguments& in, Reducer& /*reducer*/) {
  const auto [name, length] = axis_setting(in, "rolling(time=31, center=True, min_periods=1)");
  const size_t axis = find_axis(in.arrays[0], name);
  const int64_t window = whole_of(length, "a window", 1);
  const int64_t least = in["min_periods"].is_null() ? window : whole_of(in["min_periods"], "min_periods", 1);
  return with_pending<Rolling>(in.arrays[0], axis, window, in.flag("center") ? (window - 1) / 2 : 0, least);
}

const Registered<ArrayFunction> groupby_function({"groupby", 1, groupby, {"group"}});
const Registered<ArrayFunction> resample_function({"resample", 1, resample, {"closed", "label"}, true});
const Registered<ArrayFunction> rolling_function({"rolling", 1, rolling, {"min_periods", "center"}, true});

}  // namespace
}  // namespace spillway::jobs
