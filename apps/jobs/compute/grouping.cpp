#include "apps/jobs/compute/grouping.h"

#include <cmath>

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
      {"hour", [](const CivilTime& date, Calendar) { return static_cast<int64_t>(date.seconds / 3600); }},
      {"minute", [](const CivilTime& date, Calendar) { return static_cast<int64_t>(date.seconds / 60) % 60; }},
  };
  return parts;
}

/// Numbers the groups in the order of their keys, which it leaves in `keys`. A place without a key is in none.
template <class Key, class KeyAt>
expression::GroupsPtr groups_of_keys(int64_t length, KeyAt key_at, std::vector<Key>& keys) {
  std::map<Key, int64_t> as_they_came;
  GroupLister lister;
  for (int64_t place = 0; place < length; ++place) {
    const std::optional<Key> key = key_at(place);
    lister.add(key ? as_they_came.try_emplace(*key, as_they_came.size()).first->second : -1);
  }
  if (as_they_came.empty()) refuse("all the values to group by are missing; choose another coordinate");
  Shape ranks(as_they_came.size());
  for (const auto& [key, number] : as_they_came) {
    ranks[number] = std::ssize(keys);
    keys.push_back(key);
  }
  for (expression::Groups::Run& run : lister.runs()) run.group = ranks[run.group];
  return expression::listed_groups(std::move(lister.runs()), std::ssize(keys));
}

Grouping by_date_part(const Labelled& array, size_t axis, const std::string& part) {
  if (!date_parts().contains(part)) {
    refuse("dates have no part '{}'; {}they have {}", part, suggest(part, keys_of(date_parts())),
           list_names(keys_of(date_parts()), SIZE_MAX));
  }
  const labels::Coordinate& dates = dates_along(array, axis);
  const auto key_at = [&, scale = dates.time_scale().value(), &of = date_parts().at(part)](int64_t place) {
    const std::optional<CivilTime> date = scale.date(dates.values[place]);
    return date ? std::optional(static_cast<double>(of(*date, scale.calendar()))) : std::nullopt;
  };
  std::vector<double> keys;
  const expression::GroupsPtr groups = groups_of_keys(dates.values.size(), key_at, keys);
  if (part != "season") return {axis, groups, {part, {axis}, whole_values(keys)}};
  const auto seasons = collect(keys, [](double key) { return kSeasons[static_cast<size_t>(key)]; });
  return {axis, groups, {part, {axis}, labels::Values::of_texts({groups->count()}, seasons)}};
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
  const int64_t place = places_++;
  if (group < 0) return;
  if (!runs_.empty() && runs_.back().group == group && runs_.back().places.end() == place)
    return static_cast<void>(++runs_.back().places.count);
  if (std::ssize(runs_) == kMostGroupRuns)
    refuse("the group changes more than {} times along the axis; take a part of it at a time", kMostGroupRuns);
  runs_.push_back({{place, 1}, group});
}

const labels::Coordinate& dates_along(const Labelled& array, size_t axis) {
  const labels::Coordinate* const index = array.notes.index_of(axis);
  if (index) index->require_decodable();
  if (index && index->time_scale()) return *index;
  for (const labels::Coordinate& other : array.notes.coordinates) {
    if (other.axes == std::vector{axis} && other.time_scale()) return other;
  }
  const std::string& name = array.notes.axes[axis].name;
  refuse("the axis {} has no dates; it needs a coordinate with units such as 'days since 2000-01-01'",
         name.empty() ? std::to_string(axis) : "'" + name + "'");
}

Grouping group_by(const Labelled& array, const std::string& key) {
  if (const labels::Coordinate* const coordinate = array.notes.find(key)) return by_values(*coordinate);
  const size_t dot = key.rfind('.');
  if (dot == std::string::npos)
    refuse("the array has no coordinate '{}'; name one, or a part of its dates such as 'time.month'", key);
  const std::string stem = key.substr(0, key.substr(0, dot).ends_with(".dt") ? dot - 3 : dot);
  return by_date_part(array, find_axis(array, stem), key.substr(dot + 1));
}

}  // namespace spillway::jobs
