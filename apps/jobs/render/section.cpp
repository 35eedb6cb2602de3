#include "apps/jobs/render/section.h"

#include <cmath>

#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kLeastPieceCells = 512;
constexpr int64_t kUsualPieceCells = 262144;
constexpr size_t kMostPieceBytes = 16 * kMiB;

/// Its own coordinate, or else an auxiliary one along it, or else the numbers of its cells.
labels::Coordinate places_along(const labels::StoredArray& array, size_t axis) {
  const labels::Labels& notes = array.notes;
  if (const labels::Coordinate* const own = notes.own_coordinate(axis)) return *own;
  for (const labels::Coordinate& other : notes.coordinates) {
    if (other.axes == std::vector{axis} && other.role() <= labels::Role::pressure) return other;
  }
  if (const labels::Coordinate* const index = notes.index_of(axis)) return *index;
  const bool is_named = axis < notes.axes.size() && !notes.axes[axis].name.empty();
  return {is_named ? notes.axes[axis].name : fmt::format("dim_{}", axis),
          {axis},
          {{array.info().shape[axis]}, ElementType::i64, [](int64_t index) { return index; }}};
}

bool is_height(const labels::Coordinate& places) {
  return places.role() == labels::Role::pressure || places.name == "z" || places.attributes.has("positive") ||
         places.attributes.text("axis") == "Z" || places.name == "depth";
}

bool runs_across(const labels::Coordinate& places) {
  return places.name == "x" || places.role() == labels::Role::longitude || places.attributes.text("axis") == "X";
}

bool grows_downwards(const labels::Coordinate& places) {
  const std::string positive = lower_case(places.attributes.text("positive"));
  return positive.empty() ? places.role() == labels::Role::pressure || places.name == "depth" : positive == "down";
}

/// On a curvilinear grid, whether a latitude or a longitude falls along the middle of an axis.
bool falls_along(const labels::StoredArray& array, size_t axis, labels::Role role) {
  const labels::Coordinate* const places = array.notes.find(role);
  if (!places || places->axes.size() != 2 || places->values.is_text() || array.notes.own_coordinate(axis)) return false;
  Shape position = collect(array.info().shape, [](int64_t length) { return length / 2; });
  const labels::Number middle = places->values[places->index_at(position)];
  position[axis] = std::max<int64_t>(0, position[axis] - 1);
  return std::remainder(middle - places->values[places->index_at(position)], 360) < 0;
}

/// The cell that holds a value, which may be followed by its units. Levels, dates and names must be met exactly.
int64_t cell_at(const labels::Coordinate& places, const std::string& text) {
  const bool is_exact = places.values.is_text() || places.role() == labels::Role::pressure || places.time_scale();
  const labels::FoundPlaces found = labels::look_up(places, text, !is_exact);
  if (!found.is_single) refuse("is more than one place; give one value");
  const int64_t cell = found.picks[0];
  const int64_t last = places.values.size() - 1;
  if (is_exact || (cell > 0 && cell < last)) return cell;

  // A value beyond the grid is nearest to its end too. Places a little over half a cell beyond the ends catch those.
  const labels::Number end = places.values[cell];
  labels::Number step = end - places.values[cell == 0 ? std::min<int64_t>(1, last) : last - 1];
  const bool is_circle = places.role() == labels::Role::longitude && places.to_usual_units().is_identity();
  if (is_circle) step = std::remainder(step, 360);
  labels::Coordinate rim = places;
  rim.values = labels::Values::of({static_cast<double>(end), static_cast<double>(end + 1.02L * step)});
  if (labels::look_up(rim, text, last > 0).picks[0] == 0) return cell;
  const auto [least, greatest] = std::minmax({places.values[0], places.values[last]});
  refuse("is outside the grid; give a value from {:g} to {:g}", least, greatest);
}

}  // namespace

Section::Section(labels::StoredArray& array, const std::string& choices)
    : array_(array), times_(array), box_(whole_box(array.info().shape)) {
  const std::string& label = array.info().label;
  if (volume_of(box_) == 0) refuse(label + " is empty; name a field that has values");
  std::vector<size_t> open;
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    places_.push_back(places_along(array, axis));
    if (!contains(times_.axes(), axis)) open.push_back(axis);
  }
  const auto names = collect(open, [&](size_t axis) { return places_[axis].name; });
  for (const std::string& choice : split_list(choices)) {
    const std::vector<std::string> sides = split_list(choice, '=');
    const auto axis = std::ranges::find_if(open, [&](size_t at) {
      return sides.size() == 2 && (places_[at].name == sides[0] || array.notes.find_axis(sides[0]) == at);
    });
    if (axis == open.end())
      refuse("``slice={}`` is not understood; write NAME=VALUE, once for any of {}", choice, list_names(names));
    fix(*axis, sides[1]);
    open.erase(axis);
  }
  if (open.size() < 2) refuse(label + " has fewer than two axes left to draw; name another field, or ``slice`` less");
  while (open.size() > 2) {
    const size_t axis = least_wanted(open);
    fix(axis, std::nullopt);
    std::erase(open, axis);
  }
  if (runs_across(places_[open[0]]) || (is_height(places_[open[1]]) && !is_height(places_[open[0]])))
    std::swap(open[0], open[1]);
  directions_ = {direction(open[1], false), direction(open[0], true)};
}

/// A map is drawn where there is one, and otherwise a vertical section along x.
size_t Section::least_wanted(const std::vector<size_t>& open) const {
  const auto worth = [&](size_t axis) {
    const std::string& name = places_[axis].name;
    const labels::Role role = places_[axis].role();
    if (box_[axis].count == 1 || role == labels::Role::member) return 0;
    if (role == labels::Role::latitude || role == labels::Role::longitude) return 4;
    return name == "x" || name == "z" ? 3 : role == labels::Role::pressure ? 1 : 2;
  };
  return *std::ranges::min_element(open, [&](size_t a, size_t b) { return worth(a) < worth(b); });
}

void Section::fix(size_t axis, const std::optional<std::string>& text) {
  const labels::Coordinate& places = places_[axis];
  int64_t cell = places.role() == labels::Role::member ? 0 : box_[axis].count / 2;
  try {
    if (text) cell = cell_at(places, *text);
  } catch (const InputError& error) {
    refuse("``slice={}``={} {}", places.name, text.value_or(""), error.message());
  }
  if (!text && places.role() == labels::Role::pressure && !places.values.is_text())
    cell = labels::look_up(places, "500", true).picks[0];
  box_[axis] = {cell, 1};
  const bool is_number = !places.values.is_text() && !places.time_scale();
  const std::string units = is_number && places.units() != "1" ? places.units() : "";
  place_ += fmt::format("{}{} = {}{}", place_.empty() ? "" : ", ", places.name,
                        is_number ? fmt::format("{:g}", places.values[cell]) : places.show(cell),
                        units.empty() ? "" : " " + units);
}

Section::Direction Section::direction(size_t axis, bool downwards) const {
  constexpr int64_t kMostMarks = 16384;
  const labels::Coordinate& places = places_[axis];
  const labels::Role role = places.role();
  const bool is_in_radians = role <= labels::Role::latitude && !places.to_usual_units().is_identity();
  const labels::Values values = is_in_radians ? places.in_usual_units() : places.values;
  Direction result{axis, places.name, is_in_radians ? "degrees" : places.units(), {}};
  const int64_t cells = values.size();
  const int64_t marks = std::min(cells, kMostMarks);
  for (int64_t mark = 0; mark < marks; ++mark) {
    const int64_t cell = (2 * mark + 1) * cells / (2 * marks);
    auto place = static_cast<double>(values.is_text() ? cell : values[cell]);
    if (!std::isfinite(place))
      refuse("{} has a gap in '{}'; fill that coordinate in", array_.info().label, places.name);
    // Longitudes that start again from -180 or 0 on the way are counted on.
    if (mark > 0 && role == labels::Role::longitude)
      place -= 360 * std::round((place - result.coordinates.back()) / 360);
    result.coordinates.push_back(place);
  }
  const bool should_ascend = !downwards || grows_downwards(places);
  result.reversed = (result.coordinates.front() < result.coordinates.back()) != should_ascend;
  if (falls_along(array_, axis, downwards ? labels::Role::latitude : labels::Role::longitude))
    result.reversed = !downwards;
  if (result.reversed) std::ranges::reverse(result.coordinates);
  return result;
}

int64_t Section::pixel_of(const Direction& direction, int64_t cell, int64_t pixels) const {
  const int64_t cells = box_[direction.axis].count;
  return (direction.reversed ? cells - 1 - cell : cell) * pixels / cells;
}

size_t Section::least_bytes_to_read() const {
  const size_t workspace = array_.box_workspace_bytes(kMostPieceBytes / sizeof(double));
  return kLeastPieceCells * sizeof(double) + (workspace > 16 * kMiB ? workspace : 0);  // As a `SideBuffer` charges.
}

void Section::add_piece(const Box& box, std::span<const double> values, Raster& sums,
                        std::vector<uint32_t>& counts) const {
  const auto offsets = [&](const Direction& direction, int64_t pixels, int64_t stride) {
    std::vector<int64_t> found(box[direction.axis].count);
    for (int64_t cell = 0; cell < std::ssize(found); ++cell)
      found[cell] = stride * pixel_of(direction, box[direction.axis].first + cell, pixels);
    return found;
  };
  std::vector<int64_t> outer = offsets(down(), sums.height, sums.width);
  std::vector<int64_t> inner = offsets(across(), sums.width, 1);
  if (across().axis < down().axis) std::swap(outer, inner);
  auto value = values.begin();
  for (const int64_t line : outer) {
    for (const int64_t cell : inner) {
      if (std::isfinite(*value)) {
        sums.values[line + cell] += *value;
        ++counts[line + cell];
      }
      ++value;
    }
  }
}

Raster Section::read(int64_t frame, int64_t most_width, int64_t most_height, memory::Host& host) const {
  Raster raster{std::min(most_width, box_[across().axis].count), std::min(most_height, box_[down().axis].count), {}};
  raster.values.resize(raster.width * raster.height);
  std::vector<uint32_t> counts(raster.values.size());
  Box box = box_;
  times_.select(frame, box);

  // Blocks are whole chunks. The budget only cuts them into pieces, so the order of the sums does not depend on it.
  const Shape ones(box.size(), 1);
  Shape chunk = array_.notes.chunk.empty() ? ones : array_.notes.chunk;
  for (size_t axis = 0; axis < box.size(); ++axis) chunk[axis] = std::min(chunk[axis], box[axis].count);
  const Shape block = grown_cell(chunk, shape_of(box), kUsualPieceCells);
  const size_t room = std::min(kMostPieceBytes - kPageBytes, left_over(host.ram.available(), least_bytes_to_read()));
  const int64_t most = std::min(
      element_count(block), kLeastPieceCells + static_cast<int64_t>(room / kPageBytes * kPageBytes / sizeof(double)));
  const memory::HostBuffer buffer(host.ram, most * sizeof(double), "reading the field");
  for_each_cell(box, block, [&](const Box& part) {
    for_each_cell(whole_box(shape_of(part)), grown_cell(ones, shape_of(part), most), [&](Box piece) {
      host.stop.throw_if_requested();
      for (size_t axis = 0; axis < piece.size(); ++axis) piece[axis].first += part[axis].first;
      const std::span values(reinterpret_cast<double*>(buffer.bytes().data()), volume_of(piece));
      array_.read_doubles(piece, values, host);
      add_piece(piece, values, raster, counts);
    });
  });
  for (size_t pixel = 0; pixel < counts.size(); ++pixel)
    raster.values[pixel] = counts[pixel] > 0 ? raster.values[pixel] / counts[pixel] : NAN;
  return raster;
}

}  // namespace spillway::jobs
