#include "apps/jobs/assimilate/observation_times.h"

#include <cmath>

#include "datasets/labels/dates.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using CellKind = formats::TableColumn::Kind;

/// What a number such as 20170101, 2017010112 or 201701011200 spells, if anything.
std::optional<labels::CivilTime> date_in_digits(double number) {
  if (!(number >= 1e7 && number < 1e14) || number != std::floor(number)) return std::nullopt;
  std::string digits = fmt::format("{:.0f}", number);
  if (digits.size() % 2 == 1) return std::nullopt;
  digits.resize(14, '0');
  const auto part = [&](size_t first, size_t count) { return std::stoi(digits.substr(first, count)); };
  if (part(8, 2) > 24 || part(10, 2) > 59) return std::nullopt;
  return labels::CivilTime{part(0, 4), part(4, 2), part(6, 2), part(8, 2) * 3600.0L + part(10, 2) * 60 + part(12, 2)};
}

/// A table's dates are Gregorian on any calendar of the real world.
double seconds_on(labels::Calendar calendar, const labels::CivilTime& date) {
  const bool is_real = labels::is_real(calendar);
  return static_cast<double>(
      labels::seconds_of(date, is_real ? labels::Calendar::proleptic_gregorian : calendar).value_or(INFINITY));
}

}  // namespace

ObservationTimes::ObservationTimes(NamedColumns& columns, const labels::Coordinate& clock) : columns_(columns) {
  // A model's calendar has days that no table of dates has, such as 30 February.
  const std::optional<labels::TimeScale> scale = clock.time_scale();
  const auto use = scale && scale->calendar() > labels::Calendar::no_leap ? NamedColumns::Use::categories
                                                                          : NamedColumns::Use::numbers;
  const std::optional<size_t> date = columns.find({"date"});
  const std::optional<size_t> time = columns.find({"time", "valid_time", "datetime", "timestamp"});
  const std::array parts{columns.find({"year"}), columns.find({"month"}), columns.find({"day"})};
  if (date || (time && !(parts[0] && parts[1] && parts[2]))) {
    day_ = {columns.request(date ? date : time, use).value()};
  } else if (parts[0] && parts[1] && parts[2]) {
    for (const std::optional<size_t> part : parts) day_.push_back(columns.request(part).value());
  }
  if (day_.empty()) return;
  if (time && (date || day_.size() > 1)) within_day_.emplace_back(columns.request(time).value(), 1);
  for (const auto& [name, seconds] : {std::pair("hour", 3600), {"minute", 60}, {"second", 1}}) {
    if (const std::optional<size_t> column = time ? std::nullopt : columns.find({name}))
      within_day_.emplace_back(columns.request(column).value(), seconds);
  }
}

void ObservationTimes::settle() {
  if (!within_day_.empty() && within_day_[0].second == 1 && columns_[within_day_[0].first].kind == CellKind::date) {
    day_ = {within_day_[0].first};  // It has the day too.
    within_day_.clear();
  }
  for (const auto& [place, seconds] : within_day_) {
    const formats::TableColumn& column = columns_[place];
    if (seconds == 1 && column.kind != CellKind::time_of_day && !lower_case(column.name).starts_with("second"))
      refuse("the column '{}' of {} is no time of day; write it as in 12:00, or call it hour", column.name,
             columns_.label());
  }
  if (day_.empty()) return;
  const formats::TableColumn& first = columns_[day_[0]];
  if (first.kind == CellKind::time_of_day)
    refuse("the column '{}' of {} has times of day and no dates; write them as in 2017-01-01 12:00", first.name,
           columns_.label());
  for (const std::string& spelling : first.spellings) {
    const std::optional<double> number = parse_plain(spelling);
    const std::optional<labels::WrittenDate> date = number ? std::nullopt : labels::read_date(spelling);
    if (!number && !date) refuse("'{}' in {} is no date; write it as in 2017-01-01 12:00", spelling, columns_.label());
    spellings_.push_back(date ? Moment{NAN, date->time, date->zone} : Moment{*number});
  }
}

ObservationTimes::Moment ObservationTimes::moment_in(NamedColumns::Row row) const {
  const double first = row[day_[0]];
  if (day_.size() > 1) {
    const double digits = first * 10000 + row[day_[1]] * 100 + row[day_[2]];
    return {std::isnan(digits) ? NAN : INFINITY, date_in_digits(digits)};
  }
  if (!std::isfinite(first)) return {first};
  if (!spellings_.empty()) return spellings_[static_cast<size_t>(first)];
  return columns_[day_[0]].kind == CellKind::date ? Moment{NAN, labels::civil_time_of(first)} : Moment{first};
}

double ObservationTimes::time_in(NamedColumns::Row row, const labels::Coordinate& clock) const {
  if (day_.empty()) return NAN;
  const Moment moment = moment_in(row);
  double later = 0;
  for (const auto& [place, seconds] : within_day_)
    later += row[place] * (columns_[place].kind == CellKind::time_of_day ? 1 : seconds);
  const std::optional<labels::TimeScale> scale = clock.time_scale();
  if (!scale && moment.date)
    refuse("{} has dates, and the ensemble's times are plain numbers; give the table those", columns_.label());
  if (moment.date) return seconds_on(scale.value().calendar(), *moment.date) - moment.zone + later;
  if (!scale || !std::isfinite(moment.number)) return moment.number;
  // A number that could also be the digits of a date is whichever lies nearer to the ensemble's times.
  const auto counted = static_cast<double>(scale->seconds(moment.number));
  const std::optional<labels::CivilTime> date = date_in_digits(moment.number);
  const double spelt = date ? seconds_on(scale->calendar(), *date) : INFINITY;
  const auto usual = static_cast<double>(scale->seconds(clock.values[0]));
  return (std::isfinite(spelt) && !(std::abs(counted - usual) <= std::abs(spelt - usual)) ? spelt : counted) + later;
}

}  // namespace spillway::jobs
