#pragma once

#include <optional>

#include "datasets/labels/time_scale.h"
#include "datasets/labels/units.h"
#include "datasets/labels/values.h"

namespace spillway::labels {

/// What a coordinate measures: by CF's attributes, and failing those by the usual names.
enum class Role : uint8_t { longitude, latitude, pressure, time, lead, member, other };

Role role_by_name(const std::string& name);

/// The edges or the corners of the cells of a coordinate, along one more axis, and in its units.
struct CellBounds {
  std::string name;
  std::string vertices;  ///< The name of that axis.
  Values values;
  Attributes attributes{};
};

/// A variable that describes an array's places. It lies along some of the array's axes, or none.
struct Coordinate {
  enum class Kind : uint8_t {
    place,    ///< The coordinate of an axis, an auxiliary one, or a single value.
    mapping,  ///< A grid mapping, which has only attributes.
    measure,  ///< The areas or volumes of cells.
    term,     ///< Of the formula for a model's levels.
  };

  Role role() const;
  /// Whether it is a latitude or longitude round a displaced pole.
  bool is_rotated() const;
  std::string units() const { return attributes.text("units"); }
  /// Nothing unless it holds dates that can be decoded.
  std::optional<TimeScale> time_scale() const {
    return values.is_text() ? std::nullopt : TimeScale::of(attributes, values.type);
  }
  /// Throws `InputError` if it is meant to hold dates, and they cannot be decoded.
  void require_decodable() const;
  /// Latitudes and longitudes in degrees and pressures in hPa, whatever it is stored in. Others are as they are.
  Values in_usual_units() const;
  Conversion to_usual_units() const;
  /// One value for a message or a table: a date, a text or a number.
  std::string show(int64_t index) const;
  /// The place of its value for the array's element at `position`.
  int64_t index_at(const Shape& position) const;

  std::string name;
  std::vector<size_t> axes;  ///< Of the array, for each of its own.
  Values values;
  Attributes attributes{};
  std::optional<CellBounds> bounds{};
  Kind kind = Kind::place;
};

struct Axis {
  std::string name{};    ///< Empty if it has none.
  std::string origin{};  ///< The file and the dimension that it comes from, which slices of one array share.
};

/// What an array knows of itself, after the CF conventions and xarray. Every reader fills it, every operation carries
/// it, and every writer keeps as much as its format can hold.
struct Labels {
  /// The coordinate that has the axis's name, or null.
  const Coordinate* own_coordinate(size_t axis) const;
  /// What identifies the places along an axis: its own coordinate, or else an auxiliary one of dates or of names.
  const Coordinate* index_of(size_t axis) const;
  Role role_of(size_t axis) const;
  std::optional<size_t> find_axis(Role role) const;
  /// By its name, by a usual one such as "lat", or by that of a coordinate along it.
  std::optional<size_t> find_axis(const std::string& name) const;
  std::vector<std::string> axis_names() const;
  const Coordinate* find(const std::string& name) const;
  /// Of several with that role, the one with the most axes.
  const Coordinate* find(Role role) const;

  /// Keeps these places along an axis.
  void pick(size_t axis, const Picks& picks);
  /// Keeps one place along an axis. Coordinates no longer lie along it, so that `arrange` can leave it out.
  void fix(size_t axis, int64_t place);
  /// Each new axis is one of the old, or has no name. Coordinates along any axis that is left out go too.
  void arrange(const std::vector<std::optional<size_t>>& from);
  /// Takes away the coordinates along an axis.
  void clear(size_t axis);

  std::vector<Axis> axes{};  ///< One for each axis, or none.
  std::vector<Coordinate> coordinates{};
  Attributes attributes{};
  std::map<std::string, Attributes> groups{};  ///< The attributes of its file under "", and of its groups, as "model/".
};

}  // namespace spillway::labels
