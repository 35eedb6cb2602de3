#include "apps/jobs/render/section.h"

#include <fmt/ranges.h>

#include <cmath>

#include "engine/core/lists.h"
#include "engine/core/parsing.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

std::string units_of(const formats::NetcdfFile& file, const std::string& dimension) {
  const formats::NetcdfVariable* const coordinate = file.find(dimension);
  return coordinate ? coordinate->attributes.text("units") : "";
}

double parse_place(const std::string& text, const std::string& units) {
  const bool in_kilometres = units == "m" && text.ends_with("km");
  try {
    return in_kilometres ? 1000 * parse_real(text.substr(0, text.size() - 2), kAnyNumber)
                         : parse_real(text, kAnyNumber);
  } catch (const InputError& error) {
    refuse(std::string("``slice``: ") + error.message());
  }
}

/// For each cell along a direction, its pixel among `pixels`.
std::vector<int64_t> pixels_of(const Section::Direction& direction, int64_t pixels) {
  const int64_t cells = std::ssize(direction.coordinates);
  std::vector<int64_t> result(cells);
  for (int64_t cell = 0; cell < cells; ++cell)
    result[direction.reversed ? cells - 1 - cell : cell] = cell * pixels / cells;
  return result;
}

}  // namespace

Section::Section(const formats::NetcdfFile& file, const formats::NetcdfVariable& variable, const std::string& choices)
    : file_(file),
      variable_(variable),
      time_axis_(formats::find_axis(file, variable, labels::Role::time)),
      box_(variable.shape.size(), {0, 1}) {
  const std::string label = file.path() + ":" + variable.name;
  if (element_count(variable.shape) == 0) refuse(label + " is empty; name a field that has values");
  std::vector<size_t> open;
  std::vector<std::string> names;
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    if (axis == time_axis_) continue;
    open.push_back(axis);
    names.push_back(variable.dimensions[axis]);
  }
  for (const std::string& choice : split_list(choices)) {
    const std::vector<std::string> sides = split_list(choice, '=');
    const auto axis =
        std::ranges::find_if(open, [&](size_t at) { return sides.size() == 2 && variable.dimensions[at] == sides[0]; });
    if (axis == open.end())
      refuse("``slice={}`` is not understood; write NAME=VALUE, once for any of {}", choice, list_names(names));
    fix(*axis, parse_place(sides[1], units_of(file, sides[0])));
    open.erase(axis);
  }
  if (open.size() < 2) refuse(label + " has fewer than two axes left to draw; name another field, or ``slice`` less");
  while (open.size() > 2) {
    const size_t axis = least_wanted(open);
    fix(axis, std::nullopt);
    std::erase(open, axis);
  }
  if (const std::string& slower = variable.dimensions[open[0]];
      slower == "x" || role_of(file, slower) == labels::Role::longitude)
    std::swap(open[0], open[1]);
  directions_ = {direction(open[1], false), direction(open[0], true)};
  for (const size_t axis : open) box_[axis].count = variable.shape[axis];
}

/// A map is drawn where there is one, and otherwise a vertical section along x.
size_t Section::least_wanted(const std::vector<size_t>& open) const {
  const auto worth = [&](size_t axis) {
    const std::string& name = variable_.dimensions[axis];
    const labels::Role role = role_of(file_, name);
    if (variable_.shape[axis] == 1 || role == labels::Role::member) return 0;
    if (role == labels::Role::latitude || role == labels::Role::longitude) return 4;
    return name == "x" || name == "z" ? 3 : role == labels::Role::pressure ? 1 : 2;
  };
  return *std::ranges::min_element(open, [&](size_t a, size_t b) { return worth(a) < worth(b); });
}

/// Longitudes that start again from -180 or 0 on the way are counted on.
std::vector<double> Section::coordinates_of(size_t axis) const {
  std::vector<double> values = file_.coordinate(variable_, variable_.dimensions[axis]);
  if (role_of(file_, variable_.dimensions[axis]) != labels::Role::longitude) return values;
  for (size_t i = 1; i < values.size(); ++i) values[i] -= 360 * std::round((values[i] - values[i - 1]) / 360);
  return values;
}

void Section::fix(size_t axis, std::optional<double> value) {
  const std::string& name = variable_.dimensions[axis];
  const labels::Role role = role_of(file_, name);
  const std::vector<double> coordinates = coordinates_of(axis);
  const auto [least, greatest] = std::ranges::minmax_element(coordinates);
  const double cell = (*greatest - *least) / static_cast<double>(std::max<size_t>(1, coordinates.size() - 1));
  if (value && role == labels::Role::longitude) *value -= 360 * std::floor((*value - *least + cell / 2) / 360);
  if (value && role == labels::Role::pressure && !contains(coordinates, *value))
    refuse("``slice={}``={:g} is no level of the file; choose from {:g}", name, *value, fmt::join(coordinates, ", "));
  if (value && (*value < *least - 0.51 * cell || *value > *greatest + 0.51 * cell))
    refuse("``slice={}``={:g} is outside the grid; give a value from {:g} to {:g}", name, *value, *least, *greatest);
  const double usual = role == labels::Role::pressure
                           ? (*greatest > 2000 ? 50000 : 500)
                           : coordinates[role == labels::Role::member ? 0 : coordinates.size() / 2];
  const auto nearest = std::ranges::min_element(coordinates, [wanted = value.value_or(usual)](double a, double b) {
    return std::abs(a - wanted) < std::abs(b - wanted);
  });
  box_[axis].first = nearest - coordinates.begin();
  const std::string units = units_of(file_, name);
  place_ += fmt::format("{}{} = {:g}{}", place_.empty() ? "" : ", ", name, *nearest,
                        units.empty() || units == "1" ? "" : " " + units);
}

Section::Direction Section::direction(size_t axis, bool downwards) const {
  const std::string& name = variable_.dimensions[axis];
  Direction result{axis, name, units_of(file_, name), coordinates_of(axis)};
  const bool should_ascend = !downwards || role_of(file_, name) == labels::Role::pressure;
  result.reversed = (result.coordinates.front() < result.coordinates.back()) != should_ascend;
  if (result.reversed) std::ranges::reverse(result.coordinates);
  return result;
}

size_t Section::least_bytes_to_read() const {
  return variable_.shape[std::max(across().axis, down().axis)] * sizeof(double) + variable_.decoding_bytes;
}

Raster Section::read(int64_t frame, int64_t most_width, int64_t most_height, memory::Host& host) const {
  Raster raster{std::min(most_width, std::ssize(across().coordinates)),
                std::min(most_height, std::ssize(down().coordinates)),
                {}};
  raster.values.resize(raster.width * raster.height);
  std::vector<uint32_t> counts(raster.values.size());
  std::vector<int64_t> outer = pixels_of(down(), raster.height);
  for (int64_t& pixel : outer) pixel *= raster.width;
  std::vector<int64_t> inner = pixels_of(across(), raster.width);
  if (across().axis < down().axis) std::swap(outer, inner);

  const size_t line_bytes = inner.size() * sizeof(double);
  const size_t band_bytes = std::min(16 * kMiB, left_over(host.ram.available(), variable_.decoding_bytes));
  const int64_t band = std::clamp<int64_t>(static_cast<int64_t>(band_bytes / line_bytes), 1, std::ssize(outer));
  const memory::HostBuffer buffer(host.ram, band * line_bytes, "reading the field");
  std::vector<Range> box = box_;
  if (time_axis_) box[*time_axis_].first = frame;
  Range& lines = box[std::min(across().axis, down().axis)];
  for (int64_t first = 0; first < std::ssize(outer); first += band) {
    host.stop.throw_if_requested();
    lines = Range{first, band}.overlap({0, std::ssize(outer)});
    auto* value = reinterpret_cast<double*>(buffer.bytes().data());
    file_.read(variable_, box, {value, lines.count * inner.size()});
    for (int64_t line = first; line < lines.end(); ++line) {
      for (size_t cell = 0; cell < inner.size(); ++cell, ++value) {
        if (!std::isfinite(*value)) continue;
        raster.values[outer[line] + inner[cell]] += *value;
        ++counts[outer[line] + inner[cell]];
      }
    }
  }
  for (size_t pixel = 0; pixel < counts.size(); ++pixel)
    raster.values[pixel] = counts[pixel] > 0 ? raster.values[pixel] / counts[pixel] : NAN;
  return raster;
}

}  // namespace spillway::jobs
