#pragma once

#include "apps/jobs/assimilate/named_columns.h"

namespace spillway::jobs {

/// The columns that say when each row of a table was observed: a day or a moment, and perhaps a time of day. Either may
/// be spread over several, such as year, month and day. Throws `InputError`.
class ObservationTimes {
 public:
  /// Requests them. `clock` is any of the coordinates that they will be compared with.
  ObservationTimes(NamedColumns& columns, const labels::Coordinate& clock);

  bool is_empty() const { return day_.empty(); }
  /// Once the columns are parsed.
  void settle();
  /// In seconds since 1970 on the calendar of `clock`, or as it stands if that has no dates. It is NaN if the row
  /// states none, and infinite for a day that the calendar lacks.
  double time_in(NamedColumns::Row row, const labels::Coordinate& clock) const;

 private:
  /// A number, or a date with the seconds by which it is ahead of UTC.
  struct Moment {
    double number = NAN;
    std::optional<labels::CivilTime> date{};
    double zone = 0;
  };

  Moment moment_in(NamedColumns::Row row) const;

  const NamedColumns& columns_;
  std::vector<size_t> day_;                            // One column, or the year, the month and the day.
  std::vector<std::pair<size_t, double>> within_day_;  // Each with the seconds in its unit.
  std::vector<Moment> spellings_;                      // Where the first is read as text.
};

}  // namespace spillway::jobs
