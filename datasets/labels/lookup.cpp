#include "datasets/labels/lookup.h"

#include <fmt/ranges.h>
#include <cmath>
#include <numbers>

#include "datasets/labels/dates.h"
#include "datasets/labels/units.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// Both ends are included.
struct Interval {
  Number least = -INFINITY;
  Number most = INFINITY;
  Number centre = NAN;  ///< What was typed.

  bool has(Number place) const { return place >= least && place <= most; }
};

class Lookup {
 public:
  explicit Lookup(const Coordinate& coordinate)
      : coordinate_(coordinate), scale_(coordinate.time_scale()), places_(coordinate.in_usual_units()) {
    coordinate.require_decodable();
    if (scale_) {
      places_ = places_.changed(ElementType::f64, [scale = *scale_](Number value) {
        const std::optional<CivilTime> date = scale.date(value);
        return date ? date->order() : NAN;
      });
    }
    if (!places_.is_text() && places_.size() > 1 && std::abs(places_[1] - places_[0]) > 0)
      spacing_ = std::abs(places_[1] - places_[0]);
  }

  FoundPlaces find(const std::string& text, bool nearest) const {
    if (places_.is_text()) return find_text(text);
    if (const std::optional<Interval> single = text.empty() ? std::nullopt : parse_place(text)) {
      FoundPlaces found = nearest ? FoundPlaces() : (is_circle() ? find_arc(*single) : find_within(*single));
      if (nearest) found.picks = {find_nearest(single->centre), 1};
      if (found.picks.size() == 0)
        refuse_with(scale_ ? "selects nothing" : "selects nothing, and ``nearest=true`` would take the closest");
      return {found.picks, found.picks.size() == 1};
    }
    // A time has colons of its own, so each one is tried.
    for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
      const std::optional<Interval> from = parse_place(text.substr(0, colon));
      const std::optional<Interval> to = parse_place(text.substr(colon + 1));
      if (!from || !to) continue;
      FoundPlaces found = find_range(*from, *to);
      if (found.picks.size() == 0) refuse_with("selects nothing");
      return found;
    }
    refuse_with(scale_ ? "is not a date or a range FROM:TO" : "is not a value or a range FROM:TO");
  }

  /// In degrees, for a latitude or a longitude. Nothing for a range.
  std::optional<Number> single_value(const std::string& text) const { return parse_quantity(text); }

 private:
  bool is_circle() const { return coordinate_.role() == Role::longitude && !coordinate_.units().ends_with('m'); }

  [[noreturn]] void refuse_with(const std::string& problem) const {
    constexpr int64_t kMostShown = 8;
    std::vector<std::string> first;
    for (int64_t i = 0; i < std::min(places_.size(), kMostShown); ++i) first.push_back(coordinate_.show(i));
    refuse("{}; {} has {}{}{}", problem, coordinate_.name, fmt::join(first, ", "),
           places_.size() > kMostShown ? " and so on to " + coordinate_.show(places_.size() - 1) : "",
           scale_ || coordinate_.units().empty() ? "" : " " + coordinate_.units());
  }

  std::optional<Interval> parse_date(const std::string& text) const {
    const std::optional<WrittenDate> date = read_date(text);
    // In "2020-01-01:2020-03" the second year is no hour, and "12" alone is an index or a month, but hardly a year.
    if (!date || (text.size() < 3 && civil_year(0) > 999) || text.find(':') < text.find_first_of("Tt "))
      return std::nullopt;
    CivilTime start = date->time;
    if (const std::optional<Number> local = seconds_of(start, scale_->calendar()); local && date->zone != 0)
      start = civil_time_of(*local - date->zone, scale_->calendar());
    const Number slack = std::min<Number>(0.5, spacing_ / 4);  // A time may have been stored with too few digits.
    constexpr std::array kDays{12 * 31, 31, 1};
    if (date->span == WrittenDate::Span::instant)
      return Interval{start.order() - slack, start.order() + slack, start.order()};
    return Interval{start.order() - slack,
                    start.order() + 86400 * kDays[static_cast<size_t>(date->span)] - slack * 1.001L, start.order()};
  }

  int civil_year(int64_t index) const { return scale_->date(coordinate_.values[index]).value_or(CivilTime()).year; }

  /// A number is in degrees or hPa where those apply, and otherwise in the file's units, unless its own follow it.
  std::optional<Number> parse_quantity(const std::string& text) const {
    constexpr Number kMostHectopascals = 1100;
    double value = 0;
    const char* const start = text.data() + (text.starts_with('+') ? 1 : 0);
    const char* const end = std::from_chars(start, text.data() + text.size(), value).ptr;
    if (end == start || std::isnan(value)) return std::nullopt;
    const std::string digits(start, end);
    const Number number =
        digits.find_first_not_of("-0123456789") == std::string::npos ? std::strtold(digits.c_str(), nullptr) : value;
    const std::string units = end + (*end == ' ' ? 1 : 0);
    const Role role = coordinate_.role();
    const Conversion to_usual = coordinate_.to_usual_units();
    if (units.empty())
      return role == Role::pressure && to_usual.scale < 1 && number > kMostHectopascals ? to_usual(number) : number;
    if (role <= Role::latitude && units.size() == 1 &&
        std::string_view(role == Role::latitude ? "NS" : "EW").find(units) != std::string::npos)
      return units == "S" || units == "W" ? -number : number;
    const std::optional<Conversion> change =
        units.find(':') == std::string::npos ? conversion(units, coordinate_.units()) : std::nullopt;
    return change ? std::optional(to_usual(static_cast<double>((*change)(number)))) : std::nullopt;
  }

  std::optional<Interval> parse_place(const std::string& text) const {
    if (text.empty()) return Interval();
    if (scale_) return parse_date(text);
    const std::optional<Number> value = parse_quantity(text);
    if (!value) return std::nullopt;
    // Coordinates are often stored as floats, or summed from steps that were.
    const bool is_exact = !is_floating(places_.type);
    const Number rounding = is_exact ? 0
                                     : std::min(spacing_ / 4, 2e-7L * (is_circle() ? 360 : std::abs(*value)) +
                                                                  1e-6L * std::min<Number>(spacing_, 1));
    return Interval{*value - rounding, *value + rounding, *value};
  }

  FoundPlaces find_text(const std::string& text) const {
    FoundPlaces found;
    for (int64_t place = 0; place < places_.size(); ++place) {
      if (places_.text(place) == text) found.picks.add(place);
    }
    if (found.picks.size() == 0) refuse_with("selects nothing");
    return {found.picks, found.picks.size() == 1};
  }

  int64_t find_nearest(Number wanted) const {
    const auto seconds = [&](Number order) {  // The order of dates has gaps at the ends of months.
      const auto days = static_cast<int64_t>(std::floor(order / 86400)) - 1;
      const int64_t months = days / 31 - 1;
      CivilTime time{static_cast<int>(months / 12), static_cast<int>(months % 12) + 1, static_cast<int>(days % 31) + 1,
                     order - 86400 * static_cast<Number>(days + 1)};
      while (time.day > 1 && !seconds_of(time, scale_->calendar())) --time.day;
      return seconds_of(time, scale_->calendar()).value_or(NAN);
    };
    const Number target = scale_ ? seconds(wanted) : wanted;
    std::pair<Number, Number> best{INFINITY, 0};  // Of two that are equally near, the greater wins, as in xarray.
    int64_t found = -1;
    for (int64_t place = 0; place < places_.size(); ++place) {
      const Number gap = (scale_ ? scale_->seconds(coordinate_.values[place]) : places_[place]) - target;
      const Number shortest = is_circle() ? std::remainder(gap, 360) : gap;
      if (const std::pair merit(std::abs(shortest), -shortest); !std::isnan(shortest) && merit < best)
        std::tie(best, found) = std::pair(merit, place);
    }
    if (found < 0) refuse_with("selects nothing");
    return found;
  }

  FoundPlaces find_within(Interval wanted) const {
    FoundPlaces found;
    for (int64_t place = 0; place < places_.size(); ++place) {
      if (wanted.has(places_[place])) found.picks.add(place);
    }
    return found;
  }

  FoundPlaces find_range(Interval from, Interval to) const {
    if (!is_circle() || std::isinf(from.least) || std::isinf(to.most))
      return find_within(from.least > to.most ? Interval{to.least, from.most} : Interval{from.least, to.most});
    if (from.least <= to.most) return find_arc({from.least, to.most});
    // From a greater longitude to a lesser is eastwards too, unless that is the long way and the file has a gap there.
    const bool runs_west = places_.size() > 1 && std::remainder(places_[1] - places_[0], 360) < 0;
    const Interval onwards{from.least, to.most + 360 * std::ceil((from.least - to.most) / 360)};
    FoundPlaces eastwards = find_arc(onwards);
    const FoundPlaces between = find_arc({to.least, from.most});
    const bool is_whole = eastwards.picks.size() > 0 && has_no_gap(eastwards.picks);
    if (is_whole && !runs_west) return eastwards;
    if (is_whole && between.picks.size() > 2)
      refuse_with("could go east or west; write the western end first, and add 360 to the eastern if it is less");
    const bool is_reversed = from.least - to.most < 180 && (runs_west || eastwards.picks.size() > 0);
    return is_whole || !is_reversed ? eastwards : between;
  }

  bool has_no_gap(const Picks& picks) const {
    Number widest = 0;
    for (int64_t place = 1; place < places_.size(); ++place)
      widest = std::max(widest, std::abs(std::remainder(places_[place] - places_[place - 1], 360)));
    for (int64_t number = 1; number < picks.size(); ++number) {
      if (std::abs(std::remainder(places_[picks[number]] - places_[picks[number - 1]], 360)) > 1.5L * widest)
        return false;
    }
    return true;
  }

  /// Places that lie on both sides of the file's seam are put in order from the west.
  FoundPlaces find_arc(Interval wanted) const {
    std::vector<std::pair<Number, int64_t>> inside;
    for (int64_t place = 0; place < places_.size(); ++place) {
      const Number east = places_[place] - 360 * std::floor((places_[place] - wanted.least) / 360);
      if (wanted.has(places_[place]) || east <= wanted.most)
        inside.emplace_back(wanted.has(places_[place]) ? places_[place] : east, place);
    }
    const auto turn = [&](const auto& entry) { return std::round((entry.first - places_[entry.second]) / 360); };
    const bool crosses =
        std::ranges::any_of(inside, [&](const auto& entry) { return turn(entry) != turn(inside[0]); }) &&
        !std::ranges::is_sorted(inside);
    const bool repeats = inside.size() > 1 && inside.front().first == inside.back().first;
    if (crosses || repeats) {
      std::ranges::sort(inside);
      // A file may have its first meridian again at its end.
      inside.erase(
          std::unique(inside.begin(), inside.end(), [](const auto& a, const auto& b) { return a.first == b.first; }),
          inside.end());
    }
    FoundPlaces found;
    for (const auto& [east, place] : inside) found.picks.add(place);
    if (crosses) found.west = inside.front().first - (wanted.most > 360.5 ? 360 : 0);
    return found;
  }

  const Coordinate& coordinate_;
  std::optional<TimeScale> scale_;
  Values places_;
  Number spacing_ = INFINITY;
};

}  // namespace

FoundPlaces look_up(const Coordinate& coordinate, const std::string& text, bool nearest) {
  return Lookup(coordinate).find(text, nearest);
}

std::optional<int64_t> nearest_point(const Coordinate& latitude, const std::string& north, const Coordinate& longitude,
                                     const std::string& east) {
  const std::optional<Number> wanted_north = Lookup(latitude).single_value(north);
  const std::optional<Number> wanted_east = Lookup(longitude).single_value(east);
  if (!wanted_north || !wanted_east) return std::nullopt;
  const auto cosine = [](Number degrees) { return std::cos(static_cast<double>(degrees) * std::numbers::pi / 180); };
  const auto haversine = [&](Number degrees) { return std::pow(cosine(90 - degrees / 2), 2); };
  const Values latitudes = latitude.in_usual_units();
  const Values longitudes = longitude.in_usual_units();
  std::optional<int64_t> found;
  double least = INFINITY;
  for (int64_t place = 0; place < latitudes.size(); ++place) {
    const double gap = haversine(latitudes[place] - *wanted_north) +
                       cosine(latitudes[place]) * cosine(*wanted_north) * haversine(longitudes[place] - *wanted_east);
    if (gap < least) std::tie(least, found) = std::pair(gap, place);
  }
  return found;
}

int64_t pick_time(const Coordinate& times, const std::string& text, const std::string& label) {
  const int64_t count = times.values.size();
  const std::optional<TimeScale> scale = times.time_scale();
  const std::optional<WrittenDate> date = read_date(text);
  if (const std::optional<double> index = text.find('.') == std::string::npos ? parse_plain(text) : std::nullopt) {
    if (*index >= static_cast<double>(-count) && *index < static_cast<double>(count))
      return (static_cast<int64_t>(*index) + count) % count;
  } else if (const std::optional<Number> wanted =
                 date && scale ? seconds_of(date->time, scale->calendar()) : std::nullopt) {
    for (int64_t place = 0; place < count; ++place) {
      if (std::abs(scale->seconds(times.values[place]) - *wanted + date->zone) < 0.5) return place;
    }
  } else if (!date && scale && !text.empty() && std::isalpha(static_cast<unsigned char>(text.back())) != 0) {
    const double elapsed = parse_duration(text);
    for (int64_t place = 0; place < count; ++place) {
      if (std::abs(times.values[place] * scale->unit_seconds() - elapsed) < 1e-6) return place;
    }
  }
  refuse(
      "{} has no ``time={}``; give an index from 0 to {}{}", label, text, count - 1,
      scale ? fmt::format(", or one of its dates, which run from {} to {}", times.show(0), times.show(count - 1)) : "");
}

}  // namespace spillway::labels
