#include "datasets/labels/calendar.h"

#include <date/date.h>
#include <date/julian.h>
#include <fmt/format.h>
#include <cmath>

#include "engine/core/text.h"

namespace spillway::labels {
namespace {

constexpr int kSecondsOfDay = 86400;
constexpr date::sys_days kReform = date::year(1582) / 10 / 15;
/// The library's years have 16 bits. Both real calendars repeat themselves after this many.
constexpr int kYearsOfCycle = 400;

int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

/// A Gregorian year that is like all the years of a model's calendar.
date::year pattern_year(Calendar calendar) { return date::year(calendar == Calendar::all_leap ? 2000 : 2001); }
int days_of_year(Calendar calendar) {
  return calendar == Calendar::days_360 ? 360 : (calendar == Calendar::all_leap ? 366 : 365);
}

template <class Date>
int64_t days_of_cycle() {
  return std::is_same_v<Date, julian::year_month_day> ? 146100 : 146097;
}

template <class Date>
std::optional<int64_t> day_number(int year, int month, int day) {
  using Year = decltype(std::declval<Date>().year());
  const int64_t cycles = floor_div(year, kYearsOfCycle);
  const Date within = Year(static_cast<int>(year - cycles * kYearsOfCycle)) / month / day;
  if (!within.ok()) return std::nullopt;
  return date::sys_days(within).time_since_epoch().count() + cycles * days_of_cycle<Date>();
}

template <class Date>
CivilTime date_of(int64_t day) {
  const int64_t cycles = floor_div(day, days_of_cycle<Date>());
  const Date within(date::sys_days(date::days(day - cycles * days_of_cycle<Date>())));
  return {static_cast<int>(static_cast<int>(within.year()) + cycles * kYearsOfCycle),
          static_cast<int>(static_cast<unsigned>(within.month())),
          static_cast<int>(static_cast<unsigned>(within.day()))};
}

std::optional<int64_t> day_number(const CivilTime& time, Calendar calendar) {
  const auto [year, month, day, seconds] = time;
  if (month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  if (!is_real(calendar)) {
    const int64_t start = int64_t{year - 1970} * days_of_year(calendar);
    if (calendar == Calendar::days_360)
      return day > 30 ? std::nullopt : std::optional(start + 30 * (month - 1) + day - 1);
    const date::year_month_day within = pattern_year(calendar) / month / day;
    if (!within.ok()) return std::nullopt;
    return start + (date::sys_days(within) - date::sys_days(pattern_year(calendar) / 1 / 1)).count();
  }
  const std::optional<int64_t> gregorian = day_number<date::year_month_day>(year, month, day);
  const int64_t reform = kReform.time_since_epoch().count();
  if (calendar == Calendar::proleptic_gregorian || (calendar == Calendar::standard && gregorian >= reform))
    return gregorian;
  // The Julian calendar has no year 0.
  const std::optional<int64_t> old = day_number<julian::year_month_day>(year < 0 ? year + 1 : year, month, day);
  return calendar == Calendar::standard && old >= reform ? std::nullopt : old;
}

CivilTime date_of(int64_t day, Calendar calendar) {
  if (!is_real(calendar)) {
    const int64_t years = floor_div(day, days_of_year(calendar));
    const auto within = static_cast<int>(day - years * days_of_year(calendar));
    CivilTime time = calendar == Calendar::days_360
                         ? CivilTime{0, 1 + within / 30, 1 + within % 30}
                         : date_of<date::year_month_day>(
                               date::sys_days(pattern_year(calendar) / 1 / 1).time_since_epoch().count() + within);
    time.year = static_cast<int>(1970 + years);
    return time;
  }
  if (calendar == Calendar::proleptic_gregorian ||
      (calendar == Calendar::standard && day >= kReform.time_since_epoch().count()))
    return date_of<date::year_month_day>(day);
  CivilTime time = date_of<julian::year_month_day>(day);
  if (time.year <= 0) --time.year;
  return time;
}

}  // namespace

std::optional<Calendar> calendar_named(const std::string& name) {
  static const std::map<std::string, Calendar> known{{"", Calendar::standard},
                                                     {"standard", Calendar::standard},
                                                     {"gregorian", Calendar::standard},
                                                     {"prolepticgregorian", Calendar::proleptic_gregorian},
                                                     {"iso8601", Calendar::proleptic_gregorian},
                                                     {"utc", Calendar::proleptic_gregorian},
                                                     {"tai", Calendar::proleptic_gregorian},
                                                     {"julian", Calendar::julian},
                                                     {"noleap", Calendar::no_leap},
                                                     {"365day", Calendar::no_leap},
                                                     {"365days", Calendar::no_leap},
                                                     {"allleap", Calendar::all_leap},
                                                     {"366day", Calendar::all_leap},
                                                     {"360day", Calendar::days_360},
                                                     {"360days", Calendar::days_360},
                                                     {"360", Calendar::days_360}};
  const auto found = known.find(lower_case(name, " _-"));
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Number> seconds_of(const CivilTime& time, Calendar calendar) {
  const std::optional<int64_t> day = day_number(time, calendar);
  return day ? std::optional(static_cast<Number>(*day) * kSecondsOfDay + time.seconds) : std::nullopt;
}

CivilTime civil_time_of(Number seconds, Calendar calendar) {
  const Number day = std::floor(seconds / kSecondsOfDay);
  CivilTime time = date_of(static_cast<int64_t>(day), calendar);
  time.seconds = seconds - day * kSecondsOfDay;
  return time;
}

std::string format_date(const CivilTime& time) {
  constexpr int64_t kBillion = 1'000'000'000;
  const int64_t nanoseconds = std::min<int64_t>(std::llround(time.seconds * kBillion), kSecondsOfDay * kBillion - 1);
  const int64_t whole = nanoseconds / kBillion;
  std::string text = fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:09}", time.year, time.month, time.day,
                                 whole / 3600, whole / 60 % 60, whole % 60, nanoseconds % kBillion);
  while (text.ends_with("000")) text.resize(text.size() - 3);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string format_date(double seconds) {
  constexpr double kFarthest = 1e16;
  if (!(std::abs(seconds) < kFarthest)) return fmt::format("{}", seconds);
  CivilTime time = civil_time_of(std::floor(seconds + 5e-7));
  time.seconds += std::max<Number>(0, std::round((seconds - std::floor(seconds + 5e-7)) * 1e6L) / 1e6L);
  return format_date(time);
}

std::string describe_elapsed(double seconds) {
  if (seconds >= 3 * 86400 && std::fmod(seconds, 86400) == 0) return fmt::format("{} d", seconds / 86400);
  return seconds > 3600 ? fmt::format("{:.5g} h", seconds / 3600) : fmt::format("{:.6g} s", seconds);
}

}  // namespace spillway::labels
