#include "datasets/labels/matching.h"

#include <fmt/format.h>
#include <cmath>
#include <numeric>

#include "datasets/labels/units.h"
#include "engine/core/lists.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// The values of two coordinates in common terms.
class Comparison {
 public:
  Comparison(const Coordinate& first, const Coordinate& second) : mine_(first.values), theirs_(second.values) {
    if (mine_.is_text() || theirs_.is_text()) {
      is_possible_ = mine_.is_text() == theirs_.is_text();
    } else if (counts_dates(first.attributes) || counts_dates(second.attributes)) {
      compare_dates(first, second);
    } else if (first.role() == second.role() && first.role() <= Role::pressure) {
      mine_ = first.in_usual_units();
      theirs_ = second.in_usual_units();
      is_circle_ = first.role() == Role::longitude && !first.units().ends_with('m');
      if (mine_.is_same_as(first.values) && theirs_.is_same_as(second.values) && first.role() == Role::pressure)
        convert(first, second);
    } else {
      convert(first, second);
    }
  }

  bool is_possible() const { return is_possible_; }

  bool is_alike(int64_t mine, int64_t theirs) const {
    if (mine_.is_text()) return mine_.text(mine) == theirs_.text(theirs);
    const Number a = mine_[mine];
    const Number b = theirs_[theirs];
    if (a == b || (std::isnan(a) && std::isnan(b))) return true;
    const Number gap = distance(a, b);
    // Whole numbers that differ were not rounded, unless a float could not hold them.
    const Number rounding = (has_floats_ ? 0x1p-22L : 1e-14L) * std::max(std::abs(a), std::abs(b));
    const bool are_whole = !are_dates_ && a == std::round(a) && b == std::round(b);
    const Number spacing = spacing_at(mine);
    // A value may have been typed with two decimals, or with six digits.
    const Number last_digit = std::max(0.0051L, 1e-5L * std::abs(a));
    const Number typed =
        are_whole ? 0 : std::min(std::isinf(spacing) ? 0 : spacing / 100, are_dates_ ? 60 : last_digit);
    return gap <= std::min(spacing / 4, std::max(are_dates_ ? 1e-6L : rounding, typed));
  }

  /// The places of one side in order of size.
  std::vector<int64_t> sorted(bool theirs) const {
    const Values& values = theirs ? theirs_ : mine_;
    std::vector<int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    if (values.is_text()) {
      std::ranges::sort(order, {}, [&](int64_t place) { return values.text(place); });
      return order;
    }
    // A circle is cut between two of its places, so that rounding cannot move one across the cut.
    const Number cut = mine_[0] - std::min<Number>(spacing_at(0), 1) / 2;
    std::vector<double> keys = values.all();
    for (double& key : keys)
      key = std::isnan(key) ? INFINITY
                            : static_cast<double>(is_circle_ ? key - cut - 360 * std::floor((key - cut) / 360) : key);
    std::ranges::sort(order, {}, [&](int64_t place) {
      return std::pair(keys[place], is_circle_ || std::isinf(keys[place]) ? 0 : values[place]);
    });
    return order;
  }

  /// Whether two places of the first side are the same, which leaves their order open.
  bool repeats(int64_t one, int64_t other) const {
    return mine_.is_text() ? mine_.text(one) == mine_.text(other) : !(distance(mine_[one], mine_[other]) > 0);
  }

 private:
  void convert(const Coordinate& first, const Coordinate& second) {
    if (first.units().empty() || second.units().empty()) return;
    const std::optional<Conversion> change = conversion(second.units(), first.units());
    is_possible_ = change.has_value();
    if (change && !change->is_identity()) theirs_ = theirs_.changed(ElementType::f64, *change);
  }

  /// Dates of a model's calendar are compared as they are written.
  void compare_dates(const Coordinate& first, const Coordinate& second) {
    const std::optional<TimeScale> mine = first.time_scale();
    const std::optional<TimeScale> theirs = second.time_scale();
    if (!mine || !theirs) {
      is_possible_ =
          first.units() == second.units() && first.attributes.text("calendar") == second.attributes.text("calendar");
      return;
    }
    are_dates_ = true;
    const bool by_seconds =
        mine->calendar() == theirs->calendar() || (is_real(mine->calendar()) && is_real(theirs->calendar()));
    const auto in_seconds = [by_seconds](const Values& values, TimeScale scale) {
      return values.changed(ElementType::f64, [=](Number value) {
        const Number seconds = scale.seconds(value);
        return by_seconds || std::isnan(seconds) ? seconds : civil_time_of(seconds, scale.calendar()).order();
      });
    };
    mine_ = in_seconds(mine_, *mine);
    theirs_ = in_seconds(theirs_, *theirs);
  }

  Number distance(Number a, Number b) const { return std::abs(is_circle_ ? std::remainder(a - b, 360) : a - b); }

  /// To the nearer neighbour that differs, along any axis.
  Number spacing_at(int64_t index) const {
    Number spacing = INFINITY;
    for (const int64_t stride : strides_of(mine_.shape)) {
      for (const int64_t other : {index - stride, index + stride}) {
        const Number gap = other >= 0 && other < mine_.size() ? distance(mine_[index], mine_[other]) : 0;
        if (gap > 0)
          spacing = mine_.shape.size() > 1 && !std::isinf(spacing) ? std::min(std::max(spacing, gap), Number{1})
                                                                   : std::min(spacing, gap);
      }
    }
    return spacing;
  }

  Values mine_;
  Values theirs_;
  bool has_floats_ = mine_.type == ElementType::f32 || theirs_.type == ElementType::f32;
  bool is_possible_ = true;
  bool is_circle_ = false;
  bool are_dates_ = false;
};

bool agree_in_order(const Coordinate& first, const Coordinate& second) {
  const Comparison both(first, second);
  if (!both.is_possible() || first.values.shape != second.values.shape) return false;
  for (int64_t index = 0; index < first.values.size(); ++index) {
    if (!both.is_alike(index, index)) return false;
  }
  return true;
}

Coordinate edges_of(Coordinate coordinate) {
  coordinate.values = coordinate.bounds.value().values;
  return coordinate;
}

/// CF gives practical salinity the units "1", and gave it "1e-3". The numbers are near 35 with either.
std::string units_beside(const Attributes& own, const Attributes& other) {
  const auto is_salinity = [](const Attributes& one) {
    return contains(std::array{"psu", "pss-78"}, lower_case(one.text("units"))) ||
           lower_case(one.text("standard_name") + one.text("long_name")).find("salinity") != std::string::npos;
  };
  return own.text("units") == "1" && (is_salinity(own) || is_salinity(other)) ? "1e-3" : own.text("units");
}

/// Those that say where the axes of the array lie.
std::vector<Attributes> projections_of(const Labels& array) {
  const auto is_projected = [](const Coordinate& one) {
    return !one.axes.empty() && (one.is_rotated() || one.name == "x" || one.name == "y" ||
                                 one.attributes.text("standard_name").starts_with("projection_"));
  };
  std::vector<Attributes> found;
  for (const Coordinate& one : array.coordinates) {
    if (one.kind == Coordinate::Kind::mapping && one.attributes.has("grid_mapping_name") &&
        one.attributes.text("grid_mapping_name") != "latitude_longitude")
      found.push_back(one.attributes);
  }
  return std::ranges::any_of(array.coordinates, is_projected) ? found : std::vector<Attributes>();
}

bool is_same_projection(const Attributes& first, const Attributes& second) {
  return first.text("grid_mapping_name") == second.text("grid_mapping_name") &&
         std::ranges::all_of(first.numbers, [&](const auto& entry) {
           const bool is_angle = entry.first.find("longitude") != std::string::npos;
           const auto is_close = [&](Number a, Number b) {
             return !(std::abs(is_angle ? std::remainder(a - b, 360) : a - b) > 1e-6L * (1 + std::abs(a)));
           };
           return !second.has(entry.first) ||
                  std::ranges::equal(entry.second.values, second.all_numbers(entry.first), is_close);
         });
}

}  // namespace

bool have_same_calendar(const Attributes& first, const Attributes& second) {
  const std::optional<Calendar> mine = calendar_named(first.text("calendar"));
  const std::optional<Calendar> theirs = calendar_named(second.text("calendar"));
  if (!mine || !theirs) return first.text("calendar") == second.text("calendar");
  return mine == theirs || (is_real(*mine) && is_real(*theirs));
}

std::optional<Conversion> conversion_between(const Attributes& from, const Attributes& to) {
  if (!counts_dates(from) && !counts_dates(to)) return conversion(units_beside(from, to), units_beside(to, from));
  if (!have_same_calendar(from, to)) return std::nullopt;
  const std::optional<TimeScale> own = TimeScale::of(from, ElementType::f64);
  const std::optional<TimeScale> common = TimeScale::of(to, ElementType::f64);
  if (own && common && own->unit_seconds() > 0 && common->unit_seconds() > 0)
    return Conversion{own->unit_seconds() / common->unit_seconds(), common->value_at(own->seconds(0))};
  return from.text("units") == to.text("units") ? std::optional(Conversion()) : std::nullopt;
}

bool differ_in_mapping(const Labels& first, const Labels& second) {
  const std::vector<Attributes> mine = projections_of(first);
  const std::vector<Attributes> theirs = projections_of(second);
  return !mine.empty() && !theirs.empty() && std::ranges::find_first_of(mine, theirs, is_same_projection) == mine.end();
}

Coordinate held_still(const Labels& array, const Coordinate& coordinate) {
  const std::optional<size_t> time = array.find_axis(Role::time);
  if (!time || coordinate.axes.size() < 2 || !contains(coordinate.axes, *time) || coordinate.role() > Role::latitude ||
      coordinate.values.is_text())
    return coordinate;
  const Values& values = coordinate.values;
  const size_t own = std::ranges::find(coordinate.axes, *time) - coordinate.axes.begin();
  const int64_t stride = strides_of(values.shape)[own];
  for (int64_t index = stride; index < values.size(); ++index) {
    if (index / stride % values.shape[own] > 0 && std::abs(values[index] - values[index - stride]) > 0)
      return coordinate;
  }
  Labels still{.coordinates = {coordinate}};
  still.fix(*time, 0);
  return still.coordinates[0];
}

Labels held_still(const Labels& array) {
  Labels still = array;
  for (Coordinate& coordinate : still.coordinates) coordinate = held_still(array, coordinate);
  return still;
}

bool agree(const Coordinate& first, const Coordinate& second) {
  if (first.values.is_same_as(second.values) || agree_in_order(first, second)) return true;
  // The mean of a month is dated at its start in one file, and at its middle in another.
  return first.role() == Role::time && first.bounds && second.bounds &&
         agree_in_order(edges_of(first), edges_of(second));
}

std::optional<Picks> places_in(const Coordinate& first, const Coordinate& second) {
  constexpr int64_t kMostToSort = 1 << 18;
  const int64_t count = first.values.size();
  const Comparison both(first, second);
  if (!both.is_possible() || second.values.size() != count) return std::nullopt;
  int64_t mirrored = 0;
  while (mirrored < count && both.is_alike(mirrored, count - 1 - mirrored)) ++mirrored;
  if (mirrored == count) return Picks(count - 1, count, -1);
  if (count > kMostToSort) return std::nullopt;
  const std::vector<int64_t> mine = both.sorted(false);
  const std::vector<int64_t> theirs = both.sorted(true);
  std::vector<int64_t> places(count);
  for (int64_t rank = 0; rank < count; ++rank) {
    if (!both.is_alike(mine[rank], theirs[rank]) || (rank > 0 && both.repeats(mine[rank - 1], mine[rank])))
      return std::nullopt;
    places[mine[rank]] = theirs[rank];
  }
  Picks picks;
  for (const int64_t place : places) picks.add(place);
  return picks;
}

std::string describe_extent(const Coordinate& coordinate) {
  const std::string units = coordinate.time_scale() || coordinate.units().empty() ? "" : " " + coordinate.units();
  return fmt::format("from {} to {}{}", coordinate.show(0), coordinate.show(coordinate.values.size() - 1), units);
}

}  // namespace spillway::labels
