#include "apps/jobs/compute/grouping.h"

#include <cmath>
#include <set>

#include "apps/jobs/compute/pending.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using labels::CivilTime;

/// In the order of the alphabet, as xarray has them.
const std::vector<std::string> kSeasons{"DJF", "JJA", "MAM", "SON"};

int64_t day_number(CivilTime date, labels::Calendar calendar) {
  date.seconds = 0;
  return std::llround(labels::seconds_of(date, calendar).value() / 86400);
}

using DatePart = std::function<int64_t(const CivilTime&, labels::Calendar)>;

const std::map<std::string, DatePart>& date_parts() {
  using labels::Calendar;
  static const std::map<std::string, DatePart> parts{
      {"year", [](const CivilTime& date, Calendar) { return date.year; }},
      {"season",
       [](const CivilTime& date, Calendar) {
         return std::array{0, 2, 1, 3}[date.month % 12 / 3];
       }},
      {"quarter", [](const CivilTime& date, Calendar) { return (date.month + 2) / 3; }},
      {"month", [](const CivilTime& date, Calendar) { return date.month; }},
      {"day", [](const CivilTime& date, Calendar) { return date.day; }},
      {"dayofyear",
       [](const CivilTime& date, Calendar calendar) {
         return day_number(date, calendar) - day_number({date.year}, calendar) + 1;
       }},
      {"dayofweek",
       [](const CivilTime& date, Calendar calendar) {
         if (!labels::is_real(calendar)) refuse("a model's calendar has no days of the week; group by another part");
         return (day_number(date, calendar) % 7 + 10) % 7;  // 1970 began on a Thursday, and Monday is 0.
       }},
      {"days_in_month",
       [](const CivilTime& date, Calendar calendar) {
         return day_number({date.year + date.month / 12, date.month % 12 + 1}, calendar) -
                day_number({date.year, date.month}, calendar);
       }},
      {"hour", [](const CivilTime& date, Calendar) { return static_cast<int64_t>(date.seconds / 3600); }},
      {"minute", [](const CivilTime& date, Calendar) { return static_cast<int64_t>(date.seconds / 60) % 60; }},
  };
  return parts;
}

/// Numbers the groups in the order of their keys, which it leaves in `keys`. A place without a key is in none.
template <class Key, class KeyAt>
expression::GroupsPtr groups_of_keys(int64_t length, KeyAt key_at, std::vector<Key>& keys) {
  std::set<Key> seen;
  for (int64_t place = 0; place < length; ++place) {
    if (const std::optional<Key> key = key_at(place)) seen.insert(*key);
    if (std::ssize(seen) > kMostGroups)
      refuse("there are more than {} groups; take a part of the axis at a time", kMostGroups);
  }
  if (seen.empty()) refuse("all the values to group by are missing; choose another coordinate");
  keys.assign(seen.begin(), seen.end());
  GroupLister lister;
  for (int64_t place = 0; place < length; ++place) {
    const std::optional<Key> key = key_at(place);
    lister.add(key ? std::ranges::lower_bound(keys, *key) - keys.begin() : -1);
  }
  return lister.groups(std::ssize(keys));
}

Grouping by_date_part(const labels::Coordinate& parts) {
  const auto key_at = [&](int64_t place) {
    const auto part = static_cast<double>(parts.values[place]);
    return std::isnan(part) ? std::nullopt : std::optional(part);
  };
  std::vector<double> keys;
  const expression::GroupsPtr groups = groups_of_keys(parts.values.size(), key_at, keys);
  if (parts.name != "season") return {parts.axes[0], groups, {parts.name, parts.axes, whole_values(keys)}};
  const auto seasons = collect(keys, [](double key) { return kSeasons[static_cast<size_t>(key)]; });
  return {parts.axes[0], groups, {parts.name, parts.axes, labels::Values::of_texts({groups->count()}, seasons)}};
}

Grouping by_values(const labels::Coordinate& coordinate) {
  if (coordinate.axes.size() != 1)
    refuse("'{}' lies along {} axes; group by a coordinate along one", coordinate.name, coordinate.axes.size());
  const labels::Values& values = coordinate.values;
  Grouping grouping{coordinate.axes[0], nullptr, {coordinate.name, coordinate.axes, {}, coordinate.attributes}};
  if (values.is_text()) {
    std::vector<std::string> keys;
    grouping.groups = groups_of_keys(
        values.size(), [&](int64_t place) { return std::optional(values.text(place)); }, keys);
    grouping.names.values = labels::Values::of_texts({std::ssize(keys)}, keys);
  } else {
    std::vector<labels::Number> keys;
    const auto key_at = [&](int64_t place) {
      return std::isnan(values[place]) ? std::nullopt : std::optional(values[place]);
    };
    grouping.groups = groups_of_keys(values.size(), key_at, keys);
    grouping.names.values = {{std::ssize(keys)}, values.type, [keys](int64_t group) { return keys[group]; }};
  }
  return grouping;
}

}  // namespace

void GroupLister::add(int64_t group) {
  if (group != run_.group) {
    end_run();
    run_ = {{run_.places.end(), 0}, group};
  }
  ++run_.places.count;
}

void GroupLister::end_run() {
  constexpr size_t kMostCycles = 100'000;  // They are listed outside the budget.
  if (run_.group >= 0) list_.add(run_);
  if (list_.cycles() > kMostCycles)
    refuse("the groups start over more than {} times along the axis; take a part of it at a time", kMostCycles);
}

expression::GroupsPtr GroupLister::groups(int64_t count) {
  end_run();
  return list_.groups(count);
}

const labels::Coordinate& dates_named(const Labelled& array, const std::string& word) {
  const size_t axis = find_axis(array, word);
  const labels::Coordinate* const index = find_index(array, word);
  if (index) index->require_decodable();
  if (index && index->time_scale()) return *index;
  if (index != array.notes.index_of(axis)) refuse("'{}' holds no dates; name a coordinate that does", word);
  for (const labels::Coordinate& other : array.notes.coordinates) {
    if (other.axes == std::vector{axis} && other.time_scale()) return other;
  }
  const std::string& name = array.notes.axes[axis].name;
  refuse("the axis {} has no dates; it needs a coordinate with units such as 'days since 2000-01-01'",
         name.empty() ? std::to_string(axis) : "'" + name + "'");
}

labels::Coordinate date_part(const Labelled& array, const std::string& key) {
  const size_t dot = key.rfind('.');
  if (dot == std::string::npos)
    refuse("the array has no coordinate '{}'; name one, or a part of its dates such as 'time.month'", key);
  const std::string part = key.substr(dot + 1);
  if (!date_parts().contains(part)) {
    refuse("dates have no part '{}'; {}they have {}", part, suggest(part, keys_of(date_parts())),
           list_names(keys_of(date_parts()), SIZE_MAX));
  }
  const std::string axis_name = key.substr(0, key.substr(0, dot).ends_with(".dt") ? dot - 3 : dot);
  const labels::Coordinate& dates = dates_named(array, axis_name);
  const auto part_of = [scale = dates.time_scale().value(), &of = date_parts().at(part)](labels::Number time) {
    const std::optional<CivilTime> date = scale.date(time);
    return date ? static_cast<labels::Number>(of(*date, scale.calendar())) : NAN;
  };
  return {part, dates.axes, dates.values.changed(ElementType::f64, part_of)};
}

Grouping group_by(const Labelled& array, const std::string& key) {
  const labels::Coordinate* const coordinate = array.notes.find(key);
  return coordinate ? by_values(*coordinate) : by_date_part(date_part(array, key));
}

}  // namespace spillway::jobs
