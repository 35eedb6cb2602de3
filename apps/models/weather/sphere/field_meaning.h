// What a variable of an analysis holds, by the habits of the common converters and servers.
#pragma once

#include "datasets/labels/coordinates.h"

namespace spillway::models::sphere {

enum class Element : uint8_t { height, eastward, northward };

struct Likeness {
  Element element;
  int rank;  ///< Attributes count for more than a name, and both for most.
};

/// Nothing unless it is one of the elements, on whatever level.
std::optional<Likeness> likeness_of(const std::string& name, const labels::Attributes& attributes);

struct Level {
  enum class Kind : uint8_t {
    pressure,
    other,  ///< The surface, a height above it, a model's level, a layer and so on.
    unstated,
  };

  /// The place of a pressure in hPa.
  std::optional<int64_t> find(double wanted) const;

  Kind kind = Kind::unstated;
  std::vector<double> pressures{};  ///< In hPa.
  std::optional<size_t> axis{};     ///< Along which they lie, unless the variable is labelled with just one.
};

Level level_of(const std::string& name, const labels::Labels& notes, Element element);

/// What turns stored values into metres or metres a second. Without units, geopotential is told from height by
/// `typical`, which is a value over the usual height of the level. Throws `InputError`.
double unit_factor(const std::string& label, const labels::Attributes& attributes, bool is_wind, double typical);

}  // namespace spillway::models::sphere
