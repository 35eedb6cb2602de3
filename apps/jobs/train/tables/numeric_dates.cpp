#include "apps/jobs/train/tables/numeric_dates.h"

#include <cmath>
#include <regex>
#include <set>

#include "datasets/labels/calendar.h"
#include "engine/core/lists.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

/// A year and then `kFields` pairs of digits, from the month on.
template <int kFields>
double from_digits(double number) {
  std::array<double, 5> fields{1, 1, 0, 0, 0};
  if (number != std::floor(number)) return NAN;
  for (int field = kFields - 1; field >= 0; --field) {
    fields[field] = std::fmod(number, 100);
    number = std::floor(number / 100);
  }
  return number < 1800 ? NAN : moment_of(number, fields[0], fields[1], fields[2], fields[3], fields[4]);
}

template <int64_t kTicksInSecond>
double from_epoch(double number) {
  const double seconds = number / kTicksInSecond;
  return seconds >= 1e8 && seconds < 5e9 ? seconds : NAN;
}

double from_serial(double number) {
  constexpr double kSerialOf1970 = 25569;
  return number >= 10000 && number < 80000 ? std::round((number - kSerialOf1970) * kSecondsInDay) : NAN;
}

/// Eight digits with the year last.
template <bool kDayFirst>
double from_year_last(double number) {
  const double first = std::floor(number / 1e6);
  const double second = std::floor(std::fmod(number, 1e6) / 1e4);
  if (number != std::floor(number) || std::fmod(number, 1e4) < 1800) return NAN;
  return moment_of(std::fmod(number, 1e4), kDayFirst ? second : first, kDayFirst ? first : second);
}

}  // namespace

double moment_of(double year, double month, double day, double hour, double minute, double second) {
  if (!(year >= 1000 && year <= 2200 && month >= 1 && day >= 1 && hour <= 24 && minute < 60 && second < 61)) return NAN;
  if (month > 12 || day > 31) return NAN;
  const labels::CivilTime time{static_cast<int>(year), static_cast<int>(month), static_cast<int>(day),
                               3600 * hour + 60 * minute + second};
  return static_cast<double>(labels::seconds_of(time).value_or(NAN));
}

const std::array<NumericDates, 13> kNumericDates{
    NumericDates{"years, months and days", from_digits<2>, Evidence::values},
    NumericDates{"years, months, days and hours", from_digits<3>, Evidence::values},
    NumericDates{"years, months, days, hours and minutes", from_digits<4>, Evidence::values},
    NumericDates{"years, months, days, hours, minutes and seconds", from_digits<5>, Evidence::values},
    NumericDates{"years and months", from_digits<1>, Evidence::steps},
    NumericDates{"seconds since 1970", from_epoch<1>, Evidence::steps, true},
    NumericDates{"milliseconds since 1970", from_epoch<1000>, Evidence::steps, true},
    NumericDates{"microseconds since 1970", from_epoch<1000000>, Evidence::steps, true},
    NumericDates{"nanoseconds since 1970", from_epoch<1000000000>, Evidence::steps, true},
    NumericDates{"a spreadsheet's serial dates", from_serial, Evidence::steps},
    NumericDates{"years", from_digits<0>, Evidence::hint},
    NumericDates{"days, months and years", from_year_last<true>, Evidence::name},
    NumericDates{"months, days and years", from_year_last<false>, Evidence::name},
};

Evidence evidence_of_name(const std::string& name) {
  static const std::regex kWord("[A-Z]+(?![a-z])|[A-Z]?[a-z]+");
  static const std::set<std::string> kDates{"date", "dates",       "datetime", "timestamp", "datum",    "fecha",
                                            "zeit", "zeitstempel", "utc",      "gmt",       "yyyymmdd", "unixtime"};
  static const std::set<std::string> kHints{"t",     "ts",   "dt",      "ds",    "at",     "time", "day",  "week",
                                            "month", "year", "epoch",   "stamp", "period", "when", "unix", "created",
                                            "clock", "hour", "uhrzeit", "heure", "hora",   "data"};
  constexpr size_t kLongestName = 200;
  const std::string start = name.substr(0, kLongestName);
  std::vector<std::string> words;
  for (std::sregex_iterator word(start.begin(), start.end(), kWord); word != std::sregex_iterator(); ++word)
    words.push_back(lower_case(word->str()));
  if (words.empty() || contains(words, "to")) return Evidence::values;  // As in "sales_to_date".
  if (std::ranges::any_of(words, [](const std::string& word) { return kDates.contains(word); })) return Evidence::name;
  return kHints.contains(words.back()) || words[0] == "time" || words[0] == "epoch" || words[0] == "unix"
             ? Evidence::hint
             : Evidence::values;
}

bool is_called_date(const std::string& name) { return lower_case(name) == "date" || lower_case(name) == "timestamp"; }

}  // namespace spillway::jobs
