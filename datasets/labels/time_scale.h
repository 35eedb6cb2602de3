#pragma once

#include "datasets/labels/calendar.h"

namespace spillway::labels {

/// Whether numbers with these attributes are meant as dates, be they decodable or not.
bool counts_dates(const Attributes& attributes);

/// How the numbers of a coordinate stand for dates: units such as "days since 1850-01-01", and a calendar.
class TimeScale {
 public:
  /// Nothing unless the units and the calendar are understood. `type` is that of the numbers.
  static std::optional<TimeScale> of(const Attributes& attributes, ElementType type);

  Calendar calendar() const { return calendar_; }
  /// Zero where the unit is a month or a year, or the numbers spell dates.
  Number unit_seconds() const { return unit_seconds_; }

  /// Since 1970 on its own calendar, and rounded as far as the type leaves it in doubt. NaN if it is no date.
  Number seconds(Number value) const;
  std::optional<CivilTime> date(Number value) const;
  /// The opposite of `seconds`, for a unit that has a length.
  Number value_at(Number seconds) const { return (seconds - origin_seconds_) / unit_seconds_; }

 private:
  Number exact_seconds(Number value) const;

  Calendar calendar_ = Calendar::standard;
  Number unit_seconds_ = 0;
  int unit_months_ = 0;
  CivilTime origin_;
  Number origin_seconds_ = 0;
  Number doubt_ = 0;  // As a share of a value.
};

}  // namespace spillway::labels
