#include "apps/jobs/render/section.h"

#include <cmath>

#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

bool is_height(const labels::Coordinate& places) {
  return places.role() == labels::Role::pressure || places.name == "z" || places.attributes.has("positive") ||
         places.attributes.text("axis") == "Z" || places.name == "depth";
}

bool runs_across(const labels::Coordinate& places) {
  return places.name == "x" || places.role() == labels::Role::longitude || places.attributes.text("axis") == "X";
}

bool grows_downwards(const labels::Coordinate& places) {
  const std::string positive = lower_case(places.attributes.text("positive"));
  if (!positive.empty()) return positive == "down";
  return places.role() == labels::Role::pressure || places.role() == labels::Role::time || places.name == "depth";
}

/// How fast the true latitude or longitude grows along an axis of a curvilinear grid, in the middle of its picks.
double growth_along(const Subset& subset, size_t axis, double LonLat::*angle) {
  Shape position = collect(subset.picks, [](const Picks& picks) { return picks[picks.size() / 2]; });
  const double middle = subset.cell_places->at(position).*angle;
  position[axis] = subset.picks[axis][subset.picks[axis].size() / 2 - 1];
  return std::remainder(middle - subset.cell_places->at(position).*angle, 360);
}

bool is_curvilinear_axis(const Subset& subset, size_t axis) {
  return subset.cell_places && contains(subset.cell_places->axes(), axis);
}

/// A simulation's slices are far apart, and what lies between them is not known.
bool holds_slices(const Subset& subset, size_t axis) {
  const std::map<std::string, labels::Attributes>& groups = subset.array.notes.groups;
  const std::string sliced = groups.contains("") ? groups.at("").text("sliced_along") : "";
  return !sliced.empty() && sliced == subset.places[axis].name;
}

/// Gives a direction places that are plain numbers.
void settle_places(Direction& direction, const labels::Labels& notes) {
  constexpr int64_t kMostNames = 400;
  labels::Coordinate& places = direction.places;
  if (places.values.is_text()) {
    const int64_t length = places.values.size();
    std::map<int64_t, int64_t> order;
    for (int64_t pick = 0; pick < direction.cells() && direction.cells() <= kMostNames; ++pick) {
      direction.names.push_back(places.values.text(direction.picks[pick]));
      order[direction.picks[pick]] = pick;
    }
    places.values = {
        {length}, ElementType::i64, [order](int64_t index) { return order.empty() ? index : order.at(index); }};
  } else if (const std::optional<labels::TimeScale> scale = places.time_scale()) {
    const labels::Number start = is_idealised(notes) ? labels::seconds_of({2000, 1, 1}, scale->calendar()).value() : 0;
    places.values = places.values.changed(
        ElementType::f64, [scale, start](labels::Number value) { return scale->seconds(value) - start; });
    places.attributes.set_text("units", "s");
    if (!is_idealised(notes)) direction.calendar = scale->calendar();
  } else if (places.role() <= labels::Role::latitude && !places.to_usual_units().is_identity()) {
    places.values = places.in_usual_units();
    places.attributes.set_text("units", "degrees");
  }
}

}  // namespace

bool is_idealised(const labels::Labels& notes) {
  return notes.groups.contains("") && notes.groups.at("").text(labels::kTimeOriginAttribute) == "arbitrary";
}

double Direction::share_of(double value) const {
  const double sign = marks.back() - marks[0];
  const auto after =
      std::partition_point(marks.begin() + 1, marks.end() - 1, [&](double mark) { return (mark - value) * sign < 0; });
  const auto centres = static_cast<double>(marks.size() - 2);
  const auto place = [&](auto mark) {
    return std::clamp(static_cast<double>(mark - marks.begin()) - 0.5, 0.0, centres);
  };
  return std::lerp(place(after - 1), place(after), (value - after[-1]) / (after[0] - after[-1])) / centres;
}

double Direction::value_at(double share) const {
  const auto centres = static_cast<double>(marks.size() - 2);
  const double centre = share * centres + 0.5;
  const double before = std::clamp(std::floor(centre), 1.0, centres - 1);
  return std::lerp(marks[static_cast<size_t>(before)], marks[static_cast<size_t>(before) + 1], centre - before);
}

Section::Section(Subset subset) : subset_(std::move(subset)) {
  std::vector<size_t> open = choose_axes();
  if (open.size() == 1) {
    directions_ = {direction(open[0], false)};
    return;
  }
  const std::vector<labels::Coordinate>& places = subset_.places;
  if (runs_across(places[open[0]]) || (is_height(places[open[1]]) && !is_height(places[open[0]])))
    std::swap(open[0], open[1]);
  directions_ = {direction(open[1], false), direction(open[0], true)};
}

/// Time is drawn only where fewer than two other axes are left.
std::vector<size_t> Section::choose_axes() {
  std::vector<size_t> open;
  std::optional<size_t> time;
  for (size_t axis = 0; axis < subset_.picks.size(); ++axis) {
    if (subset_.picks[axis].size() == 1) continue;
    if (!subset_.is_like_time(axis)) {
      open.push_back(axis);
    } else if (!time || subset_.picks[axis].size() > subset_.picks[*time].size()) {
      time = axis;
    }
  }
  const auto is_member = [&](size_t axis) { return subset_.places[axis].role() == labels::Role::member; };
  const auto is_sliced = [&](size_t axis) { return holds_slices(subset_, axis); };
  while (open.size() > 2 || (time && std::ranges::any_of(open, is_member)) ||
         (open.size() > 1 && std::ranges::any_of(open, is_sliced)))
    fix_least_wanted(open);
  if (open.size() < 2 && time) open.push_back(*time);
  if (open.empty())
    refuse("{} has a single value here, and no axis left to draw; name another field, or choose less with ``sel``",
           subset_.array.info().label);
  return open;
}

/// A map is drawn where there is one, and otherwise a vertical section along x.
void Section::fix_least_wanted(std::vector<size_t>& open) {
  const auto worth = [&](size_t axis) {
    const std::string& name = subset_.places[axis].name;
    const labels::Role role = subset_.places[axis].role();
    if (role == labels::Role::member || holds_slices(subset_, axis)) return 0;
    if (role <= labels::Role::latitude || is_curvilinear_axis(subset_, axis)) return 4;
    return name == "x" || name == "z" ? 3 : role == labels::Role::pressure ? 1 : 2;
  };
  const size_t axis = std::ranges::min(open, {}, worth);
  std::erase(open, axis);
  Picks& picks = subset_.picks[axis];
  labels::Coordinate places = subset_.places[axis];
  places.values = places.values.picked(0, picks);
  int64_t pick = worth(axis) == 0 ? 0 : picks.size() / 2;
  if (places.role() == labels::Role::pressure && !places.values.is_text())
    pick = labels::look_up(places, "500", true).picks[0];
  picks = {picks[pick], 1};
}

Direction Section::direction(size_t axis, bool downwards) const {
  constexpr int64_t kMostMarks = 16384;
  Direction result{axis, subset_.picks[axis], false, subset_.places[axis]};
  const bool should_ascend = !downwards || grows_downwards(result.places);
  const bool is_circle = result.places.role() == labels::Role::longitude && !result.places.units().ends_with('m');
  settle_places(result, subset_.array.notes);
  std::vector<double>& marks = result.marks;
  const int64_t count = std::min(result.cells(), kMostMarks);
  for (int64_t mark = 0; mark < count; ++mark) {
    auto place = static_cast<double>(result.places.values[result.picks[(2 * mark + 1) * result.cells() / (2 * count)]]);
    if (!std::isfinite(place))
      refuse("{} has a gap in '{}'; fill that coordinate in", subset_.array.info().label, result.places.name);
    // Longitudes that start again from -180 or 0 on the way are counted on.
    if (mark > 0 && is_circle) place -= 360 * std::round((place - marks.back()) / 360);
    marks.push_back(place);
  }
  result.reversed = (marks.front() < marks.back()) != should_ascend;
  if (is_curvilinear_axis(subset_, axis) && !subset_.array.notes.own_coordinate(axis) &&
      growth_along(subset_, axis, downwards ? &LonLat::lat : &LonLat::lon) < 0)
    result.reversed = !downwards;
  if (result.reversed) std::ranges::reverse(marks);
  marks.push_back(1.5 * marks[count - 1] - 0.5 * marks[count - 2]);
  marks.insert(marks.begin(), 1.5 * marks[0] - 0.5 * marks[1]);
  return result;
}

bool Section::draws(size_t axis) const { return find_by(directions_, axis, &Direction::axis) != nullptr; }

int64_t Section::frames() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < subset_.picks.size(); ++axis) count *= draws(axis) ? 1 : subset_.picks[axis].size();
  return count;
}

Shape Section::position(int64_t frame) const {
  Shape indices(subset_.picks.size());
  for (size_t axis = indices.size(); axis-- > 0;) {
    const int64_t length = draws(axis) ? 1 : subset_.picks[axis].size();
    indices[axis] = subset_.picks[axis][frame % length];
    frame /= length;
  }
  return indices;
}

}  // namespace spillway::jobs
