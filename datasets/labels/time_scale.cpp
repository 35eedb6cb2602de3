#include "datasets/labels/time_scale.h"

#include <cmath>
#include <sstream>

#include "datasets/labels/dates.h"
#include "datasets/labels/units.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// As CDO and ecCodes write an absolute time axis.
bool spells_dates(const std::string& units) { return units.starts_with("day as %Y%m%d"); }

}  // namespace

bool counts_dates(const Attributes& attributes) {
  const std::string units = lower_case(attributes.text("units"));
  return units.find(" since") != std::string::npos || units.find(" after ") != std::string::npos ||
         units.find(" as %") != std::string::npos;
}

std::optional<TimeScale> TimeScale::of(const Attributes& attributes, ElementType type) {
  const std::optional<Calendar> calendar = calendar_named(attributes.text("calendar"));
  if (!counts_dates(attributes) || !calendar || attributes.has("month_lengths")) return std::nullopt;
  TimeScale scale;
  scale.calendar_ = *calendar;
  scale.doubt_ = type == ElementType::f64 ? 0x1p-51L : (is_floating(type) ? 0x1p-23L : 0);
  if (spells_dates(attributes.text("units"))) return scale;

  std::string unit;
  std::string since;
  std::string reference;
  std::istringstream words(attributes.text("units"));
  std::getline(words >> unit >> since >> std::ws, reference);
  unit = lower_case(unit);
  const std::optional<WrittenDate> origin = read_date(reference);
  const std::optional<Number> start = origin ? seconds_of(origin->time, *calendar) : std::nullopt;
  if (!start || lower_case(since) == "as") return std::nullopt;
  scale.origin_seconds_ = *start - origin->zone;
  scale.origin_ = civil_time_of(scale.origin_seconds_, *calendar);
  // UDUNITS has months and years of a fixed length, but files mean those of the calendar.
  if (unit.starts_with("calendar_")) unit.erase(0, unit.find('_') + 1);
  if (unit == "month" || unit == "months" || unit == "year" || unit == "years") {
    scale.unit_months_ = unit.starts_with('y') ? 12 : 1;
    return scale;
  }
  const std::optional<Conversion> length =
      conversion(unit == "hrs" || unit == "mins" || unit == "secs" ? unit.substr(0, unit.size() - 1) : unit, "s");
  if (!length) return std::nullopt;
  scale.unit_seconds_ = length->scale;
  return scale;
}

Number TimeScale::exact_seconds(Number value) const {
  constexpr Number kMostMonths = 1e9;
  if (unit_seconds_ > 0) return origin_seconds_ + value * unit_seconds_;
  if (!(std::abs(value) * std::max(unit_months_, 1) < kMostMonths)) return NAN;
  if (unit_months_ == 0) {
    const auto digits = static_cast<int>(value);
    return seconds_of({digits / 10000, digits / 100 % 100, digits % 100, (value - digits) * 86400}, calendar_)
        .value_or(NAN);
  }
  const auto after = [&](Number months) {
    const Number month = origin_.year * Number{12} + origin_.month - 1 + months;
    CivilTime time{static_cast<int>(std::floor(month / 12)), static_cast<int>(month - 12 * std::floor(month / 12)) + 1,
                   origin_.day, origin_.seconds};
    while (time.day > 1 && !seconds_of(time, calendar_)) --time.day;
    return seconds_of(time, calendar_).value_or(NAN);
  };
  const Number months = value * unit_months_;
  const Number whole = std::floor(months + 1e-6L);
  return after(whole) + std::max<Number>(0, months - whole) * (after(whole + 1) - after(whole));
}

Number TimeScale::seconds(Number value) const {
  constexpr Number kFarthest = 1e16;
  const Number exact = exact_seconds(value);
  if (!(std::abs(exact) < kFarthest)) return NAN;
  // 1/24 of a day, stored as a float, is meant as an hour.
  const Number doubt =
      doubt_ * std::abs(value) * (unit_seconds_ > 0 ? unit_seconds_ : (unit_months_ > 0 ? 3e6L * unit_months_ : 86400));
  for (const Number step : {3600.0L, 60.0L, 1.0L, 1e-3L, 1e-6L}) {
    const Number rounded = std::round(exact / step) * step;
    if (std::abs(rounded - exact) <= std::min(doubt, step / 4)) return rounded;
  }
  return exact;
}

std::optional<CivilTime> TimeScale::date(Number value) const {
  const Number moment = seconds(value);
  return std::isnan(moment) ? std::nullopt : std::optional(civil_time_of(moment, calendar_));
}

}  // namespace spillway::labels
