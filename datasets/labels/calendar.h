#pragma once

#include <optional>
#include <string>

#include "datasets/labels/attributes.h"

namespace spillway::labels {

/// Those of the CF conventions. The standard one is Julian until 4 October 1582, and Gregorian from the next day.
enum class Calendar : uint8_t { standard, proleptic_gregorian, julian, no_leap, all_leap, days_360 };

/// By any of its names. An empty one means the standard calendar.
std::optional<Calendar> calendar_named(const std::string& name);

/// Whether its days are those of the real world, so that its seconds can be compared with another such calendar's.
inline bool is_real(Calendar calendar) { return calendar <= Calendar::julian; }

/// A date as it is written, which may exist on some calendars only.
struct CivilTime {
  int year = 1970;
  int month = 1;
  int day = 1;
  Number seconds = 0;  ///< Since midnight.

  /// Rises with the date on any calendar, by one for each second within a month.
  Number order() const { return ((year * Number{12} + month) * 31 + day) * 86400 + seconds; }
};

/// Since 1970-01-01, which on the real calendars is the Gregorian day. Nothing if the calendar has no such date.
std::optional<Number> seconds_of(const CivilTime& time, Calendar calendar = Calendar::proleptic_gregorian);
CivilTime civil_time_of(Number seconds, Calendar calendar = Calendar::proleptic_gregorian);

/// "2017-01-01 12:00:00", with as many decimals as it has, down to nanoseconds.
std::string format_date(const CivilTime& time);
/// The same from seconds since 1970, down to microseconds.
std::string format_date(double seconds);

/// "900 s", "6 h" or "5 d"
std::string describe_elapsed(double seconds);

}  // namespace spillway::labels
