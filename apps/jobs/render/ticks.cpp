#include "apps/jobs/render/ticks.h"

#include <fmt/format.h>

#include <cmath>
#include <regex>

namespace spillway::jobs {
namespace {

/// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
double round_step(double least) {
  constexpr std::array kFactors{1.0, 2.0, 5.0, 10.0};
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * *std::lower_bound(kFactors.begin(), kFactors.end() - 1, least / power);
}

std::vector<Tick> multiples_between(double low, double high, double step,
                                    const std::function<std::string(double)>& spell) {
  if (!(step > 0) || std::abs(low) > 1e12 * step) return {{low, spell(low)}};
  std::vector<Tick> ticks;
  for (auto count = static_cast<int64_t>(std::ceil(low / step - 1e-6));
       static_cast<double>(count) <= high / step + 1e-6; ++count)
    ticks.push_back({static_cast<double>(count) * step, spell(static_cast<double>(count) * step)});
  return ticks;
}

/// Round numbers in units of `unit`, at least `least_step` apart.
std::vector<Tick> number_ticks(double low, double high, double least_step, double unit) {
  const double step = least_step > 0 ? round_step(least_step / unit) : 0;
  const int decimals = step > 0 ? std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9))) : 2;
  return multiples_between(low, high, step * unit, [&](double value) {
    return fmt::format("{}{:.{}f}", value < 0 ? "−" : "", std::abs(value) / unit, decimals);
  });
}

std::string superscript(const std::string& number) {
  constexpr std::array kDigits{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string raised;
  for (const char sign : number) raised += sign == '-' ? "⁻" : kDigits[sign - '0'];
  return raised;
}

constexpr double kSecondsInADay = 86400;

/// The first days of months, or of years.
std::vector<Tick> month_ticks(double low, double high, double least_months, labels::Calendar calendar) {
  constexpr std::array kSteps{1, 2, 3, 6};
  const int step = least_months <= 6 ? *std::ranges::lower_bound(kSteps, least_months)
                                     : 12 * static_cast<int>(round_step(std::max(1.0, least_months / 12)));
  const labels::CivilTime first = labels::civil_time_of(low, calendar);
  const labels::CivilTime last = labels::civil_time_of(high, calendar);
  std::vector<Tick> ticks;
  for (int months = (first.year * 12 / step - 1) * step; months < last.year * 12 + last.month; months += step) {
    const int month = (months % 12 + 12) % 12 + 1;
    const int year = (months - month + 1) / 12;
    const auto seconds = static_cast<double>(labels::seconds_of({year, month, 1}, calendar).value_or(NAN));
    if (seconds >= low && seconds <= high)
      ticks.push_back({seconds, step < 12 ? fmt::format("{:.3} {}", month_name(month), year) : std::to_string(year)});
  }
  return ticks;
}

AxisTicks date_ticks(double low, double high, double least_step, labels::Calendar calendar) {
  const double days = least_step / kSecondsInADay;
  if (days > 15) return {month_ticks(low, high, days / 30, calendar), ""};
  constexpr std::array kSteps{1,        5,        15,        30,    60,        300,       900,        1800,      3600,
                              3 * 3600, 6 * 3600, 12 * 3600, 86400, 2 * 86400, 5 * 86400, 10 * 86400, 15 * 86400};
  const int step = *std::ranges::lower_bound(kSteps, least_step);
  const int every = std::max(1, step / 86400);
  // Days count from the first of each month, and the last is left out if it would crowd the next first.
  std::vector<Tick> ticks = multiples_between(low, high, std::min<double>(step, kSecondsInADay), [&](double seconds) {
    const labels::CivilTime date = labels::civil_time_of(seconds, calendar);
    if (date.seconds > 0)
      return labels::format_date(date).substr(labels::format_date(date).find(' ') + 1, step < 60 ? 8 : 5);
    const bool is_marked = (date.day - 1) % every == 0 && (every == 1 || date.day + every <= 31);
    return is_marked ? fmt::format("{} {:.3}", date.day, month_name(date.month)) : "";
  });
  std::erase_if(ticks, [](const Tick& tick) { return tick.label.empty(); });
  const labels::CivilTime first = labels::civil_time_of(ticks.empty() ? low : ticks.front().value, calendar);
  const labels::CivilTime last = labels::civil_time_of(ticks.empty() ? high : ticks.back().value, calendar);
  std::string title =
      first.year == last.year ? std::to_string(first.year) : fmt::format("{} to {}", first.year, last.year);
  if (first.year < 1000) title.insert(0, "year ");
  if (high - low < kSecondsInADay) title = fmt::format("from {} {} {}", first.day, month_name(first.month), first.year);
  return {ticks, title + (step < kSecondsInADay ? " (UTC)" : "")};
}

}  // namespace

AxisTicks value_ticks(double low, double high, int most, const std::string& units) {
  const auto power = static_cast<int>(std::floor(std::log10(std::max(std::abs(low), std::abs(high)))));
  const bool is_scaled = power < -2 || power > 4;
  return {number_ticks(low, high, (high - low) / std::max(most, 2), is_scaled ? std::pow(10, power) : 1),
          (is_scaled ? "10" + superscript(std::to_string(power)) + " " : "") + typeset_units(units)};
}

AxisTicks direction_ticks(const Direction& direction, double low, double high, int most) {
  const labels::Coordinate& places = direction.places;
  const double least_step = (high - low) / std::max(most, 2);
  if (direction.calendar) return date_ticks(low, high, least_step, *direction.calendar);
  if (!direction.names.empty()) {
    const auto name_at = [&](double pick) { return direction.names.at(static_cast<size_t>(pick)); };
    return {multiples_between(0, static_cast<double>(direction.cells() - 1), std::ceil(least_step), name_at),
            places.name};
  }
  if (places.name == "month" && low >= 0 && high <= 13) {
    return {multiples_between(std::max(low, 1.0), std::min(high, 12.0), std::ceil(least_step / 2),
                              [](double month) { return month_name(month).substr(0, 3); }),
            ""};
  }
  std::string units = places.units();
  if (places.role() <= labels::Role::latitude && !places.is_rotated() && !units.ends_with('m')) {
    return {multiples_between(low, high, angle_step(least_step),
                              places.role() == labels::Role::latitude ? latitude_label : longitude_label),
            ""};
  }
  double unit = 1;
  if (units == "m" && high - low >= 3000) std::tie(units, unit) = std::pair("km", 1000);
  if (units == "s" && high - low >= 5 * 3600) std::tie(units, unit) = std::pair("h", 3600);
  return {number_ticks(low, high, std::max(least_step, is_floating(places.values.type) ? 0.0 : 1.0), unit),
          units.empty() || units == "1" ? places.name : places.name + " (" + typeset_units(units) + ")"};
}

double angle_step(double least) {
  constexpr std::array kSteps{15.0, 20.0, 30.0, 60.0, 90.0};
  return least <= 10 ? round_step(std::max(least, 1e-4)) : *std::lower_bound(kSteps.begin(), kSteps.end() - 1, least);
}

std::string longitude_label(double degrees) {
  const double east = std::round(std::remainder(degrees, 360) * 1e4) / 1e4;
  return fmt::format("{:.7g}°{}", std::abs(east), east == 0 || std::abs(east) == 180 ? "" : east > 0 ? "E" : "W");
}

std::string latitude_label(double degrees) {
  const double north = std::round(degrees * 1e4) / 1e4;
  return fmt::format("{:.7g}°{}", std::abs(north), north == 0 ? "" : north > 0 ? "N" : "S");
}

std::string month_name(double month) {
  constexpr std::array kNames{"January", "February", "March",     "April",   "May",      "June",
                              "July",    "August",   "September", "October", "November", "December"};
  return month >= 1 && month <= 12 && month == std::floor(month) ? kNames[static_cast<size_t>(month) - 1] : "";
}

std::string typeset_units(std::string units) {
  const std::map<std::string, std::string> symbols{
      {"degrees_east", "°E"}, {"degrees_north", "°N"}, {"degC", "°C"}, {"millibars", "hPa"}};
  if (symbols.contains(units)) return symbols.at(units);
  static const std::regex power(R"(([a-zA-Z])(?:\*\*|\^)?(-?\d)\b)");
  units = units.substr(0, 80);
  for (std::smatch match; std::regex_search(units, match, power);) {
    units = match.prefix().str() + match[1].str() + superscript(match[2]) + match.suffix().str();
  }
  return units;
}

}  // namespace spillway::jobs
