// The one parser of dates, for tables, units of time and options.
#pragma once

#include "datasets/io/read_options.h"
#include "datasets/labels/calendar.h"

namespace spillway::labels {

/// A date as someone wrote it.
struct WrittenDate {
  enum class Span : uint8_t { year, month, day, instant };

  /// Since 1970 in UTC, by the Gregorian calendar. Nothing if that has no such day.
  std::optional<double> seconds() const;

  CivilTime time;
  Span span = Span::instant;  ///< The last part that it has.
  double zone = 0;            ///< Seconds ahead of UTC.
};

/// Without an `order` the year comes first, as in CF's units and in options: "2017", "2017-01-01T12" or
/// "1-1-1 00:00:0.0 0:00". With one it is a cell of a table, such as "13.02.24" or "Tue, 13 Feb 2024 9:15 PM". The
/// order then counts only where the year comes last and the month is a number.
std::optional<WrittenDate> read_date(std::string_view text, std::optional<io::DateOrder> order = std::nullopt);

}  // namespace spillway::labels
