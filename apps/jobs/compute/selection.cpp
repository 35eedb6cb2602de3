#include "apps/jobs/compute/selection.h"

#include <fmt/ranges.h>
#include <cmath>

#include "datasets/formats/csv/cells.h"
#include "datasets/labels/cf_conventions.h"
#include "datasets/labels/dates.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

struct Interval {
  double least = -INFINITY;
  double most = INFINITY;
};

std::optional<Interval> parse_period(const std::string& text) {
  const bool is_year = text.size() == 4;
  const std::optional<double> start = labels::parse_date(is_year ? text + "-01" : text);
  if (!start) return std::nullopt;
  const bool has_time = text.find_first_of("T ") != std::string::npos;
  const bool has_day = std::count(text.begin(), text.end(), '-') > 1;
  const double end = has_time ? *start + 1 : (has_day ? *start + 86400 : labels::add_months(*start, is_year ? 12 : 1));
  return Interval{*start - 0.5, end - 0.5};
}

std::optional<Interval> parse_place(const std::string& text, bool is_date) {
  if (text.empty()) return Interval();
  if (is_date) return parse_period(text);
  const std::optional<double> value = formats::parse_number(text, io::DecimalMark::point);
  if (!value) return std::nullopt;
  const double rounding = 2e-7 * std::abs(*value) + 1e-12;  // Coordinates are often stored as floats.
  return Interval{*value - rounding, *value + rounding};
}

/// A time has colons of its own, so each one is tried.
std::optional<Interval> parse_range(const std::string& text, bool is_date) {
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    const std::optional<Interval> from = parse_place(text.substr(0, colon), is_date);
    const std::optional<Interval> to = parse_place(text.substr(colon + 1), is_date);
    if (!from || !to) continue;
    return from->least > to->most ? Interval{to->least, from->most} : Interval{from->least, to->most};
  }
  return std::nullopt;
}

/// Half of such a range would be left out without a word.
bool crosses_seam(const labels::AxisLabel& axis, Interval wanted) {
  const auto is_inside = [&](double place) { return place >= wanted.least && place <= wanted.most; };
  return labels::role_of(axis) == labels::Role::longitude && std::isfinite(wanted.most - wanted.least) &&
         std::ranges::any_of(axis.values, [&](double place) {
           return !is_inside(place) && (is_inside(place - 360) || is_inside(place + 360));
         });
}

Subscript subscript_for(const labels::AxisLabel& axis, const std::string& entry, const std::string& text) {
  if (axis.values.empty())
    refuse("``sel={}``: the axis has no coordinates; select by position in an expression, as in a[0:10]", entry);
  const std::vector<double> dates = labels::dates_of(axis);
  const std::vector<double>& places = dates.empty() ? axis.values : dates;
  const auto show = [&](double place) {
    return dates.empty() ? fmt::format("{:g}", place) : labels::format_date(place);
  };
  const auto refuse_entry = [&](const char* problem) {
    std::vector<std::string> first;
    for (size_t i = 0; i < std::min<size_t>(places.size(), 8); ++i) first.push_back(show(places[i]));
    refuse("``sel={}`` {}; {} has {}{}", entry, problem, axis.name, fmt::join(first, ", "),
           places.size() > first.size() ? " and so on to " + show(places.back()) : "");
  };
  const std::optional<Interval> single = parse_place(text, !dates.empty());
  const std::optional<Interval> parsed = single ? single : parse_range(text, !dates.empty());
  if (!parsed) refuse_entry("is not a value or a range FROM:TO");
  const Interval wanted = parsed.value_or(Interval());
  if (crosses_seam(axis, wanted))
    refuse_entry("must be written as the file numbers its longitudes, and cannot cross their ends");
  const auto matches = [&](double place) { return place >= wanted.least && place < wanted.most; };
  const auto begin = std::ranges::find_if(places, matches);
  const auto end = std::find_if_not(begin, places.end(), matches);
  if (begin == end) refuse_entry("selects nothing");
  if (std::any_of(end, places.end(), matches)) refuse_entry("selects places that are not next to each other");
  return {single && end - begin == 1 ? Subscript::Kind::index : Subscript::Kind::slice, begin - places.begin(),
          end - places.begin()};
}

}  // namespace

void select_by_coordinates(const std::vector<std::string>& entries, std::map<std::string, Labelled>& arrays) {
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) refuse("``sel={}`` is not understood; write it like level=500,lat=30:60", entry);
    const std::string name = entry.substr(0, equals);
    std::vector<std::string> known;
    bool is_used = false;
    for (auto& [input, array] : arrays) {
      for (const std::string& axis : axis_names(array)) known.push_back(axis);
      const std::optional<size_t> axis = find_named_axis(array, name);
      if (!axis) continue;
      std::vector<Subscript> subscripts(*axis);
      subscripts.push_back(subscript_for(array.notes.axes[*axis], entry, entry.substr(equals + 1)));
      array = subscript(array, subscripts);
      is_used = true;
    }
    if (is_used) continue;
    refuse("``sel={}``: no input has an axis '{}'; {}{}", entry, name, suggest(name, known),
           known.empty() ? "only NetCDF files name their axes" : "there are " + list_names(known));
  }
}

}  // namespace spillway::jobs
