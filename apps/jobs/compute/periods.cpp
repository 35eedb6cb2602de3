// The periods of `resample`, as pandas lays them out.
#include <cmath>
#include <regex>

#include "apps/jobs/compute/grouping.h"
#include "apps/jobs/compute/pending.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using labels::Number;

constexpr int64_t kDay = 86400;

int64_t floor_div(int64_t number, int64_t by) { return number / by - (number % by < 0 ? 1 : 0); }

/// A period is `count` units. A unit is some seconds, a week or some months.
struct Frequency {
  explicit Frequency(const std::string& text) {
    static const std::map<std::string, int64_t> fixed{{"s", 1},    {"S", 1},    {"min", 60}, {"T", 60},
                                                      {"h", 3600}, {"H", 3600}, {"D", kDay}, {"d", kDay}};
    const std::vector<std::string> month_names{"JAN", "FEB", "MAR", "APR", "MAY", "JUN",
                                               "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"};
    const std::vector<std::string> day_names{"MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"};
    std::smatch parts;
    constexpr size_t kLongest = 16;
    const bool is_known =
        text.size() <= kLongest &&
        std::regex_match(text, parts, std::regex(R"(([1-9]\d{0,5})?(min|[sSThHDdW]|([MQYA])([SE]?))(-(\w+))?)"));
    const std::vector<std::string>& anchors = is_known && parts[2] == "W" ? day_names : month_names;
    const auto named = std::ranges::find(anchors, is_known ? parts[6].str() : "") - anchors.begin();
    if (!is_known ||
        (parts[6].matched && (named == std::ssize(anchors) || parts[3] == "M" || fixed.contains(parts[2])))) {
      refuse("'{}' is no frequency; give one such as '6h', 'D', '5D', 'W', 'MS', 'ME', 'QS-DEC', 'YS' or 'YE'", text);
    }
    count = parts[1].matched ? std::stoll(parts[1]) : 1;
    if (fixed.contains(parts[2])) {
      seconds = fixed.at(parts[2]);
    } else if (parts[2] == "W") {
      names_ends = true;
      anchor = (parts[6].matched ? named : 6) - 2;  // 1970 began on a Thursday.
    } else {
      months = parts[3] == "M" ? 1 : (parts[3] == "Q" ? 3 : 12);
      names_ends = parts[4] != "S";
      anchor = parts[6].matched ? named + (names_ends ? 1 : 0) : 0;
    }
  }

  int64_t count = 1;
  int64_t seconds = 0;
  int64_t months = 0;
  int64_t anchor = 0;       ///< A month since the year 0, or a day since 1970, with which a unit begins.
  bool names_ends = false;  ///< A period is known by its last day.
};

/// Numbers the units of a frequency, which for seconds begin at the first date's midnight.
class Units {
 public:
  Units(const Frequency& frequency, labels::Calendar calendar, Number first, bool is_closed_right)
      : frequency_(frequency),
        calendar_(calendar),
        midnight_(std::floor(first / kDay) * kDay),
        is_closed_right_(is_closed_right) {}

  int64_t number_at(Number seconds) const {
    if (frequency_.seconds > 0) {
      const Number units = (seconds - midnight_) / frequency_.seconds;
      return static_cast<int64_t>(is_closed_right_ ? std::ceil(units) - 1 : std::floor(units));
    }
    if (frequency_.months == 0)
      return floor_div(static_cast<int64_t>(std::floor(seconds / kDay)) - frequency_.anchor, 7);
    const labels::CivilTime date = labels::civil_time_of(seconds, calendar_);
    return floor_div(int64_t{date.year} * 12 + date.month - 1 - frequency_.anchor, frequency_.months);
  }

  Number start_of(int64_t number) const {
    if (frequency_.seconds > 0) return midnight_ + number * frequency_.seconds;
    if (frequency_.months == 0) return (number * 7 + frequency_.anchor) * kDay;
    const int64_t month = number * frequency_.months + frequency_.anchor;
    const int64_t year = floor_div(month, 12);
    const auto start = labels::seconds_of({static_cast<int>(year), static_cast<int>(month - 12 * year + 1)}, calendar_);
    if (!start) refuse("a period would begin in the year {}, which the calendar lacks; choose a shorter one", year);
    return *start;
  }

 private:
  Frequency frequency_;
  labels::Calendar calendar_;
  Number midnight_;
  bool is_closed_right_;
};

/// They count whole days, hours or seconds from the first, so that no rounding moves them.
labels::Coordinate coordinate_of(const labels::Coordinate& dates, std::vector<double> seconds) {
  const double first = seconds[0];
  std::pair<const char*, double> unit{"seconds", 1};
  for (const std::pair<const char*, double>& longer : {std::pair("hours", 3600.0), {"days", kDay}}) {
    if (std::ranges::all_of(seconds, [&](double one) { return std::fmod(one - first, longer.second) == 0; }))
      unit = longer;
  }
  for (double& one : seconds) one = (one - first) / unit.second;
  labels::Coordinate result{dates.name, dates.axes, whole_values(std::move(seconds)), dates.attributes};
  result.attributes.erase({"actual_range", "valid_range", "valid_min", "valid_max", "bounds", "climatology",
                           "_FillValue", "missing_value", "delta_t", "avg_period"});
  const labels::CivilTime origin = labels::civil_time_of(first, dates.time_scale().value().calendar());
  result.attributes.set_text("units", fmt::format("{} since {}", unit.first, labels::format_date(origin)));
  return result;
}

}  // namespace

Grouping group_periods(const labels::Coordinate& dates, const std::string& frequency, const Arguments& settings) {
  const Frequency period(frequency);
  const labels::TimeScale scale = dates.time_scale().value();
  const std::vector<std::string> sides =
      period.names_ends ? std::vector<std::string>{"right", "left"} : std::vector<std::string>{"left", "right"};
  const std::string closed = settings.choice("closed", sides);
  if (closed != sides[0] && period.seconds == 0) refuse("closed is for frequencies of days or less; leave it out");
  if (period.seconds == 0 && period.months == 0 && !labels::is_real(scale.calendar()))
    refuse("a model's calendar has no weeks; use the frequency '7D'");

  const auto seconds_at = [&](int64_t place) {
    const Number seconds = scale.seconds(dates.values[place]);
    if (std::isnan(seconds))
      refuse("the date at place {} of '{}' is missing; leave it out with a slice", place, dates.name);
    return seconds;
  };
  const Units units(period, scale.calendar(), seconds_at(0), closed == "right");
  // The first date's unit begins the first period, or ends it. Seconds count from midnight.
  int64_t first_unit = units.number_at(seconds_at(0));
  if (period.seconds > 0) first_unit = floor_div(first_unit, period.count) * period.count;
  if (period.names_ends) first_unit -= period.count - 1;
  GroupLister lister;
  Number latest = seconds_at(0);
  for (int64_t place = 0; place < dates.values.size(); ++place) {
    const Number seconds = seconds_at(place);
    if (seconds < std::exchange(latest, seconds))
      refuse("'{}' goes back in time at {}; resample needs rising dates", dates.name, dates.show(place));
    lister.add((units.number_at(seconds) - first_unit) / period.count);
  }
  const int64_t count = (units.number_at(latest) - first_unit) / period.count + 1;
  if (count > kMostGroups)
    refuse("'{}' makes {} periods, where {} are the most; choose longer ones", frequency, count, kMostGroups);

  std::vector<double> names(count);
  const int64_t side = settings.choice("label", sides) == "right" ? 1 : 0;
  for (int64_t group = 0; group < count; ++group) {
    names[group] = static_cast<double>(units.start_of(first_unit + (group + side) * period.count) -
                                       (period.names_ends ? kDay : 0));
  }
  return {dates.axes[0], lister.groups(count), coordinate_of(dates, std::move(names))};
}

}  // namespace spillway::jobs
