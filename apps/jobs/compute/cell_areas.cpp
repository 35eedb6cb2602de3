#include "apps/jobs/compute/cell_areas.h"

#include <cmath>
#include <numbers>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using labels::Coordinate;
using labels::Role;
using Point = std::array<double, 3>;

constexpr double kRadiansOfDegree = std::numbers::pi / 180;

/// The coordinate of an axis is preferred, since a rotated grid has the areas of a plain one.
const Coordinate* horizontal(const labels::Labels& array, Role role) {
  const std::optional<size_t> axis = array.find_axis(role);
  const Coordinate* const own = axis ? array.own_coordinate(*axis) : nullptr;
  return own && own->role() == role ? own : array.find(role);
}

labels::Values in_radians(const Coordinate& coordinate, const labels::Values& values) {
  return values.changed(ElementType::f64, [scale = coordinate.to_usual_units().scale *
                                                   kRadiansOfDegree](labels::Number angle) { return angle * scale; });
}

double turn_between(labels::Number from, labels::Number to) {
  return std::remainder(static_cast<double>(to - from), 2 * std::numbers::pi);
}

bool is_in_order(const labels::Values& angles) {
  for (int64_t place = 2; place < angles.size(); ++place) {
    if (!(turn_between(angles[place - 1], angles[place]) * turn_between(angles[0], angles[1]) > 0)) return false;
  }
  return angles.size() > 1;
}

/// The heights of the bands of latitude, or the widths of those of longitude.
Coordinate band_sizes(const Coordinate& along) {
  const auto size = [bands = Bands(along), is_latitude = along.role() == Role::latitude,
                     is_single = along.values.size() == 1](int64_t place) -> labels::Number {
    if (bands.is_repeat(place)) return 0;
    const std::optional<Bands::Band> band = bands(place);
    if (!is_latitude) return band && !is_single ? band->size : 1;
    return band ? band->size : std::cos(bands.centre(place));
  };
  return {"", along.axes, {along.values.shape, ElementType::f64, size}};
}

Point point_at(const labels::Values& latitudes, const labels::Values& longitudes, int64_t index) {
  const auto latitude = static_cast<double>(latitudes[index]);
  const auto longitude = static_cast<double>(longitudes[index]);
  return {std::cos(latitude) * std::cos(longitude), std::cos(latitude) * std::sin(longitude), std::sin(latitude)};
}

Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// The sum of the triangles' solid angles, by Van Oosterom and Strackee's formula.
labels::Values::Numbers polygon_areas(labels::Values latitudes, labels::Values longitudes) {
  return [latitudes = std::move(latitudes), longitudes = std::move(longitudes)](int64_t cell) {
    const int64_t corners = latitudes.shape.back();
    const Point a = point_at(latitudes, longitudes, cell * corners);
    double area = 0;
    for (int64_t corner = 2; corner < corners; ++corner) {
      const Point b = point_at(latitudes, longitudes, cell * corners + corner - 1);
      const Point c = point_at(latitudes, longitudes, cell * corners + corner);
      const double part = 2 * std::atan2(dot(a, cross(b, c)), 1 + dot(a, b) + dot(b, c) + dot(c, a));
      if (!std::isnan(part)) area += part;  // A cell may have fewer corners than others.
    }
    return std::abs(area);
  };
}

bool is_same_point(const labels::Values& latitudes, const labels::Values& longitudes, int64_t one, int64_t other) {
  return latitudes[one] == latitudes[other] && std::abs(turn_between(longitudes[one], longitudes[other])) < 1e-6;
}

/// NEMO leaves blocks of land out, and writes one number such as -1 for all their latitudes and longitudes.
bool is_blank(const labels::Values& latitudes, const labels::Values& longitudes, int64_t cell) {
  if (latitudes[cell] != longitudes[cell]) return std::isnan(latitudes[cell] + longitudes[cell]);
  return std::ranges::any_of(
      std::array{cell - 1, cell + 1, cell - latitudes.shape[1], cell + latitudes.shape[1]}, [&](int64_t other) {
        return other >= 0 && other < latitudes.size() && is_same_point(latitudes, longitudes, cell, other);
      });
}

/// Global ocean grids repeat their first one or two columns at their end.
bool repeats_column(const labels::Values& latitudes, const labels::Values& longitudes, int64_t cell) {
  const int64_t columns = latitudes.shape.back();
  return latitudes.shape.size() == 2 && std::ranges::any_of(std::array{columns - 1, columns - 2}, [&](int64_t period) {
           return period > 2 && cell % columns >= period && is_same_point(latitudes, longitudes, cell, cell - period);
         });
}

/// The parallelogram of the steps to a point's neighbours along both axes.
labels::Values::Numbers areas_between_points(labels::Values latitudes, labels::Values longitudes) {
  return [latitudes = std::move(latitudes), longitudes = std::move(longitudes)](int64_t cell) {
    const auto step = [&](int64_t stride, int64_t length) {
      const int64_t place = cell / stride % length;
      const int64_t back = place > 0 && !is_blank(latitudes, longitudes, cell - stride) ? 1 : 0;
      const int64_t on = place + 1 < length && !is_blank(latitudes, longitudes, cell + stride) ? 1 : 0;
      const Point from = point_at(latitudes, longitudes, cell - back * stride);
      Point to = point_at(latitudes, longitudes, cell + on * stride);
      for (size_t part = 0; part < to.size(); ++part)
        to[part] = (to[part] - from[part]) / static_cast<double>(back + on);
      return to;
    };
    const Point normal = cross(step(latitudes.shape[1], latitudes.shape[0]), step(1, latitudes.shape[1]));
    return is_blank(latitudes, longitudes, cell) ? 0 : std::sqrt(dot(normal, normal));
  };
}

/// Of a grid whose latitudes and longitudes lie along the same axes.
Coordinate curvilinear_areas(const Coordinate& latitude, const Coordinate& longitude) {
  const Shape& shape = latitude.values.shape;
  const labels::Values latitudes = in_radians(latitude, latitude.values);
  const labels::Values longitudes = in_radians(longitude, longitude.values);
  labels::Values::Numbers area;
  if (latitude.bounds && longitude.bounds && latitude.bounds->values.shape == longitude.bounds->values.shape &&
      latitude.bounds->values.shape.back() > 2) {
    area =
        polygon_areas(in_radians(latitude, latitude.bounds->values), in_radians(longitude, longitude.bounds->values));
  } else if (shape.size() == 2 && shape[0] > 1 && shape[1] > 1) {
    area = areas_between_points(latitudes, longitudes);
  } else {
    refuse(
        "the areas of the cells do not follow from '{}' and '{}', which have no bounds; take one time if they move, or "
        "weigh by an array of areas, as in nansum(a * w) / sum(w)",
        latitude.name, longitude.name);
  }
  const auto counted_once = [=](int64_t cell) { return repeats_column(latitudes, longitudes, cell) ? 0 : area(cell); };
  return {"", latitude.axes, {shape, ElementType::f64, counted_once}};
}

const Coordinate* stored_areas(const labels::Labels& array) {
  const std::string measures = labels::simplified(array.attributes.text("cell_measures"));
  const auto found = std::ranges::find_if(array.coordinates, [&](const Coordinate& coordinate) {
    return coordinate.kind == Coordinate::Kind::measure &&
           measures.find("area:" + labels::simplified(coordinate.name)) != std::string::npos;
  });
  return found == array.coordinates.end() ? nullptr : &*found;
}

}  // namespace

Bands::Bands(const Coordinate& along)
    : centres_(in_radians(along, along.values)),
      is_latitude_(along.role() == Role::latitude),
      has_order_(is_in_order(centres_)) {
  if (along.bounds && along.bounds->values.size() == 2 * centres_.size())
    edges_ = in_radians(along, along.bounds->values);
}

bool Bands::is_repeat(int64_t place) const {
  return !is_latitude_ && place > 1 && place + 1 == centres_.size() &&
         std::abs(turn_between(centres_[0], centres_[place])) < 1e-6;
}

std::optional<Bands::Band> Bands::operator()(int64_t place) const {
  if (!edges_ && !has_order_) return std::nullopt;
  const auto step = [&](int64_t to) {
    to = std::clamp<int64_t>(to, 1, centres_.size() - 1);
    return is_latitude_ ? static_cast<double>(centres_[to] - centres_[to - 1])
                        : turn_between(centres_[to - 1], centres_[to]);
  };
  const double from = edges_ ? static_cast<double>((*edges_)[2 * place]) : centre(place) - step(place) / 2;
  const double to = edges_ ? static_cast<double>((*edges_)[2 * place + 1]) : centre(place) + step(place + 1) / 2;
  if (!is_latitude_) {
    const double turn = centres_.size() == 1 ? to - from : turn_between(from, to);
    return Band{std::min(from, from + turn), std::abs(turn)};
  }
  const auto height = [](double latitude) {
    return std::sin(std::clamp(latitude, -std::numbers::pi / 2, std::numbers::pi / 2));
  };
  // Gaussian latitudes end three quarters of a step from the pole, and their cells reach it.
  const auto at_end = [&](double edge, bool is_end) {
    const bool is_polar = !edges_ && is_end && std::abs(edge) > std::abs(centre(place)) &&
                          std::numbers::pi / 2 - std::abs(edge) < 0.3 * std::abs(step(place));
    return is_polar ? std::copysign(1.0, edge) : height(edge);
  };
  const double first = at_end(from, place == 0);
  const double second = at_end(to, place + 1 == centres_.size());
  return Band{std::min(first, second), std::abs(second - first)};
}

std::vector<size_t> horizontal_axes(const labels::Labels& array) {
  std::vector<size_t> axes;
  for (const Coordinate* along :
       {horizontal(array, Role::latitude), horizontal(array, Role::longitude), stored_areas(array)}) {
    if (along) axes.insert(axes.end(), along->axes.begin(), along->axes.end());
  }
  if (const std::optional<size_t> axis = array.find_axis(Role::longitude)) axes.push_back(*axis);
  std::erase_if(axes, [&](size_t axis) { return array.role_of(axis) == Role::time; });
  return axes;
}

std::vector<Coordinate> area_factors(const labels::Labels& array) {
  if (const Coordinate* const stored = stored_areas(array)) return {*stored};
  const Coordinate* const latitude = horizontal(array, Role::latitude);
  const Coordinate* const longitude = horizontal(array, Role::longitude);
  if (!latitude || latitude->values.is_text())
    refuse("weighting by area needs a coordinate of latitudes, and this array has none; use nanmean");
  const labels::Values degrees = latitude->in_usual_units();
  if (std::abs(degrees[0]) > 90.01L || std::abs(degrees[degrees.size() - 1]) > 90.01L)
    refuse("'{}' goes beyond 90 degrees, so it holds no latitudes; use nanmean", latitude->name);
  const bool has_longitudes = longitude && !longitude->values.is_text();
  if (has_longitudes && !latitude->axes.empty() && latitude->axes == longitude->axes)
    return {curvilinear_areas(*latitude, *longitude)};
  if (latitude->axes.size() > 1)
    refuse("'{}' lies along several axes, and no longitudes lie along the same; use nanmean", latitude->name);
  std::vector<Coordinate> factors{band_sizes(*latitude)};
  if (has_longitudes && longitude->axes.size() == 1) factors.push_back(band_sizes(*longitude));
  return factors;
}

}  // namespace spillway::jobs
