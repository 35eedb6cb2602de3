// From one latitude-longitude grid to another. On such grids the weights are a product of one for each axis.
#include <cmath>
#include <numbers>

#include "apps/jobs/compute/cell_areas.h"
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/promotion.h"
#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Tap;
using labels::Coordinate;
using labels::Role;
/// For each place of the new grid.
using Taps = std::vector<std::vector<Tap>>;

const Coordinate& grid_axis(const Labelled& array, Role role, const char* which) {
  constexpr int64_t kLongestAxis = 1 << 17;
  const std::optional<size_t> axis = array.notes.find_axis(role);
  const Coordinate* const own = axis ? array.notes.own_coordinate(*axis) : nullptr;
  if (!own || own->role() != role || own->values.is_text())
    refuse("regridding needs an axis of latitudes and one of longitudes, and {} lacks one", which);
  if (own->values.size() > kLongestAxis) refuse("'{}' has more than {} places; take a region", own->name, kLongestAxis);
  if (!std::ranges::all_of(own->values.all(), [](double place) { return std::isfinite(place); }))
    refuse("'{}' of {} has missing values; correct them", own->name, which);
  return *own;
}

/// The places in rising order, with their numbers. Longitudes go on past their seam, and round the globe they end with
/// the first again.
std::vector<std::pair<double, int64_t>> in_rising_order(const Coordinate& from) {
  const bool is_longitude = from.role() == Role::longitude;
  std::vector<std::pair<double, int64_t>> places;
  double widest = 0;
  for (double place : from.in_usual_units().all()) {
    if (is_longitude && !places.empty()) place -= 360 * std::round((place - places.back().first) / 360);
    places.emplace_back(place, places.size());
  }
  std::ranges::sort(places);
  for (size_t next = 1; next < places.size(); ++next) {
    if (places[next].first == places[next - 1].first)
      refuse("'{}' has the place {} twice; give each once", from.name, places[next].first);
    widest = std::max(widest, places[next].first - places[next - 1].first);
  }
  const double gap = places[0].first + 360 - places.back().first;
  if (is_longitude && gap > 0 && gap < 1.5 * widest) places.emplace_back(places[0].first + 360, places[0].second);
  return places;
}

/// A place that is on the old grid counts as the end of the interval below it, as in SciPy.
Taps interpolation_taps(const Coordinate& from, const Coordinate& to, bool takes_nearest) {
  const auto places = in_rising_order(from);
  return collect(to.in_usual_units().all(), [&](double place) -> std::vector<Tap> {
    if (from.role() == Role::longitude && (place < places[0].first || place > places.back().first))
      place -= 360 * std::floor((place - places[0].first) / 360);
    if (place < places[0].first || place > places.back().first) return {};
    if (places.size() == 1) return {{0, 1}};
    const auto above =
        std::max(places.begin() + 1, std::ranges::lower_bound(places, place, {}, &std::pair<double, int64_t>::first));
    const double share = (place - above[-1].first) / (above->first - above[-1].first);
    const Tap lower{static_cast<double>(above[-1].second), 1 - share};
    const Tap upper{static_cast<double>(above->second), share};
    if (takes_nearest) return {{share <= 0.5 ? lower.place : upper.place, 1}};
    return {lower, upper};
  });
}

/// Each weight is the overlap of two cells.
Taps overlap_taps(const Coordinate& from, const Coordinate& to) {
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr double kRounding = 4e-15;
  const bool is_longitude = from.role() == Role::longitude;
  const auto band_at = [&](const Bands& bands, int64_t place) {
    Bands::Band band = bands(place).value();
    if (is_longitude) band.start -= kTurn * std::floor(band.start / kTurn);
    return band;
  };
  const Bands old_bands(from);
  const Bands new_bands(to);
  if (!old_bands(0) || !new_bands(0))
    refuse("conservative regridding needs cells; give '{}' bounds, or at least two places in order",
           old_bands(0) ? to.name : from.name);
  std::vector<std::pair<Bands::Band, int64_t>> cells;
  double widest = 0;
  for (int64_t place = 0; place < from.values.size(); ++place) {
    if (old_bands.is_repeat(place)) continue;
    const Bands::Band band = band_at(old_bands, place);
    widest = std::max(widest, band.size);
    for (const double turn : is_longitude ? std::vector{-kTurn, 0.0, kTurn} : std::vector{0.0})
      cells.push_back({{band.start + turn, band.size}, place});
  }
  const auto start_of = [](const auto& cell) { return cell.first.start; };
  std::ranges::sort(cells, {}, start_of);
  Taps taps(to.values.size());
  for (int64_t place = 0; place < to.values.size(); ++place) {
    const auto [start, size] = band_at(new_bands, place);
    for (auto cell = std::ranges::lower_bound(cells, start - widest, {}, start_of);
         cell != cells.end() && cell->first.start < start + size; ++cell) {
      const double overlap =
          std::min(start + size, cell->first.start + cell->first.size) - std::max(start, cell->first.start);
      if (overlap > kRounding) taps[place].push_back({static_cast<double>(cell->second), overlap});
    }
  }
  return taps;
}

expression::NodePtr weighed(const expression::NodePtr& node, size_t axis, const Taps& taps, ElementType type) {
  constexpr size_t kMostTaps = size_t{1} << 19;
  const size_t each =
      std::max<size_t>(1, std::ranges::max(collect(taps, [](const auto& some) { return some.size(); })));
  if (each * taps.size() > kMostTaps)
    refuse("the new grid's cells are too unequal for its size; regrid a region at a time");
  std::vector<Tap> table(taps.size() * each);
  for (size_t place = 0; place < taps.size(); ++place) std::ranges::copy(taps[place], &table[place * each]);
  return expression::weighed_node(node, axis, std::move(table), static_cast<int64_t>(each), type);
}

Labelled interp_like(const Arguments& in, Reducer& /*reducer*/) {
  const Labelled& array = in.arrays[0];
  const Labelled& model = in.arrays[1];
  const std::string method = in.choice("method", {"linear", "nearest", "conservative"});
  const ElementType type = arithmetic_type({array});
  Labelled result{nullptr, array.notes};
  result.quantity = array.quantity;
  std::vector<std::pair<size_t, Taps>> steps;
  for (const Role role : {Role::latitude, Role::longitude}) {
    const Coordinate& from = grid_axis(array, role, "the array");
    Coordinate to = grid_axis(model, role, "the new grid");
    if (from.is_rotated() != to.is_rotated() || labels::differ_in_mapping(array.notes, model.notes))
      refuse(
          "the grids lie round different poles, or in different projections; regrid between plain latitudes and "
          "longitudes");
    const size_t axis = from.axes[0];
    steps.emplace_back(
        axis, method == "conservative" ? overlap_taps(from, to) : interpolation_taps(from, to, method == "nearest"));
    result.notes.clear(axis);
    result.notes.axes[axis] = model.notes.axes[to.axes[0]];
    to.axes = {axis};
    result.notes.coordinates.push_back(to);
  }
  result.notes.attributes.erase({"actual_range", "cell_measures"});
  std::erase_if(result.notes.attributes.numbers, [](const auto& entry) { return entry.first.starts_with("GRIB_"); });
  result.notes.whole_type.reset();
  result.notes.shards.clear();
  const auto regridded = [&](Labelled values) {
    for (const auto& [axis, taps] : steps) values.node = weighed(values.node, axis, taps, type);
    return unlabelled({values.node});
  };
  const Labelled values = unlabelled(array);
  if (method != "conservative") {
    result.node = regridded(values).node;
    return result;
  }
  // A cell has the mean of the part of it that has values.
  using expression::Operator;
  const Labelled is_missing = combine(Operator::isnan, {values});
  result.node = combine(Operator::divide, {regridded(combine(Operator::where, {is_missing, literal(0), values})),
                                           regridded(combine(Operator::logical_not, {is_missing}))})
                    .node;
  return result;
}

const Registered<ArrayFunction> interp_function({"interp_like", 2, interp_like, {"method"}});

}  // namespace
}  // namespace spillway::jobs
