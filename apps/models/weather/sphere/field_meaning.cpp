#include "apps/models/weather/sphere/field_meaning.h"

#include <array>
#include <cmath>
#include <regex>

#include "datasets/labels/variables.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::models::sphere {
namespace {

/// In lower case, with spaces between its words. It is cut short, since a regular expression recurses on each letter.
std::string as_words(const std::string& text) {
  std::string words = lower_case(text.substr(0, 400));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string words_of(const labels::Attributes& attributes, std::initializer_list<const char*> names) {
  std::string words;
  for (const char* name : names) words += as_words(attributes.text(name)) + "; ";
  return words;
}

/// "hgt 500mb", "ugrdprs", "hgt p0 l100 gll0", "z gds0 isbl", "geopotential height isobaric", "u10m" and "uas".
bool has_name_of(Element element, const std::string& words) {
  static const std::string level =
      R"(( ?(at )?(\d+(\.\d+)? ?(hpa|mb|mbar|pa|m( ?above ?ground)?)?|prs|pl|isobaric( ens)?|s|sfc|surface|height above ground|)"
      R"(p[01] l\d+ g\w+|(gds)?\d+ (isbl|htgl|sfc)( \d+)?))?)";
  static const std::array<std::regex, 3> names{
      std::regex("(z|zg|gh|hgt|h|phi|height|geopotential( height)?)" + level),
      std::regex("(u|ua|uwnd|u ?grd|u[ -]component of wind|u wind|eastward wind)" + level),
      std::regex("(v|va|vwnd|v ?grd|v[ -]component of wind|v wind|northward wind)" + level)};
  return std::regex_match(words, names[static_cast<size_t>(element)]);
}

/// A level may stand before the phrase or after it, and GrADS lists all levels before it and the units after it.
bool is_described_as(Element element, const std::string& words) {
  const auto phrase = [](const std::string& core) {
    return std::regex(R"((\*\* .*|[\d.]+[ -]?\w+ )?()" + core + R"()( ?[@\[(].*| (at|on) .*)? *)");
  };
  static const std::array<std::regex, 3> phrases{
      phrase("geopotential( ?height)?|height of the free surface"),
      phrase("(eastward|zonal|u)[ -]?wind( component)?|u[ -]component of wind"),
      phrase("(northward|meridional|v)[ -]?wind( component)?|v[ -]component of wind")};
  return std::regex_match(words, phrases[static_cast<size_t>(element)]);
}

bool names_other_level(const std::string& words) {
  static const std::regex harmless("(isobaric|pressure|free) surface|mid layer heights");
  static const std::regex other(
      R"(\d[ -]?(m|met(er|re)s?)\b|\d-\d+ ?(mb|hpa)|surface|sfc|ground|sigma|sig\d|hybrid|hy\d|model ?level|trop|)"
      R"(max\w* ?wind|mwl|layer|pbl|isotherm|freezing|isentropic|theta|vorticity|pvu?\b|orography|altitude|htgl|)"
      R"(^[uv]as\b|\bp\d+ l(?!100 )\d+ g)");
  return std::regex_search(std::regex_replace(words, harmless, ""), other);
}

std::optional<double> pressure_in(const std::string& words) {
  static const std::regex pressure(R"((\d+(?:\.\d+)?)[ -]?(hpa|mb|mbar|millibars?|kpa|pa)\b)");
  std::smatch match;
  if (!std::regex_search(words, match, pressure)) return std::nullopt;
  return parse_plain(match.str(1)).value_or(NAN) * (match[2] == "pa" ? 0.01 : (match[2] == "kpa" ? 10 : 1));
}

/// A pressure without units is in Pa if it is too large for hPa.
double as_hectopascals(double pressure) { return pressure > 2000 ? pressure / 100 : pressure; }

/// A model's levels often go by the same names as pressures.
bool holds_pressures(const labels::Coordinate& coordinate) {
  if (coordinate.role() != labels::Role::pressure || coordinate.values.is_text()) return false;
  const std::string about = words_of(coordinate.attributes, {"standard_name", "long_name"});
  static const std::regex other("hybrid|sigma|model|ground|difference");
  return !std::regex_search(about, other) &&
         (coordinate.units().empty() || labels::conversion(coordinate.units(), "hPa"));
}

bool is_vertical(const labels::Coordinate& coordinate) {
  static const std::regex vertical("^(height|depth|alt|lv |nominaltop|meansea)");
  const labels::Attributes& attributes = coordinate.attributes;
  const labels::Role role = coordinate.role();
  if (coordinate.kind != labels::Coordinate::Kind::place || coordinate.axes.size() > 1) return false;
  if (role != labels::Role::other) return role == labels::Role::pressure;
  return attributes.has("positive") || attributes.text("axis") == "Z" || names_other_level(as_words(coordinate.name)) ||
         std::regex_search(as_words(coordinate.name), vertical) ||
         std::regex_search(as_words(attributes.text("standard_name")), vertical);
}

/// From the coordinates that have so many axes. A pressure counts before any other.
Level level_by_coordinates(const labels::Labels& notes, size_t axes) {
  Level level;
  for (const labels::Coordinate& coordinate : notes.coordinates) {
    if (coordinate.axes.size() != axes || !is_vertical(coordinate)) continue;
    level.kind = Level::Kind::other;
    if (!holds_pressures(coordinate)) continue;
    level = {Level::Kind::pressure, coordinate.in_usual_units().all()};
    if (coordinate.units().empty()) level.pressures = collect(level.pressures, as_hectopascals);
    if (axes == 1) level.axis = coordinate.axes[0];
    break;
  }
  return level;
}

Level level_by_words(const std::string& name, const labels::Attributes& attributes, Element element) {
  const std::string about = words_of(attributes, {"level", "lev", "long_name", "standard_name"});
  if (names_other_level(about)) return {Level::Kind::other};
  if (const std::optional<double> pressure = pressure_in(name + "; " + about))
    return {Level::Kind::pressure, {*pressure}};
  static const std::regex numbered(R"([a-z -]+?(\d+))");
  if (std::smatch match; has_name_of(element, name) && std::regex_match(name, match, numbered)) {
    constexpr double kHighestMast = 120;  // u10 and u100 are in metres, and u250 is in hPa.
    const double number = parse_plain(match.str(1)).value_or(NAN);
    if (element != Element::height && number <= kHighestMast) return {Level::Kind::other};
    if (number >= 10) return {Level::Kind::pressure, {as_hectopascals(number)}};
  }
  for (const char* key : {"level", "lev", "plev", "pressure", "GRIB_level"}) {
    if (const std::optional<double> number = attributes.number(key)) {
      const bool in_pascals = attributes.text("level_type").ends_with("(Pa)");
      return {Level::Kind::pressure, {in_pascals ? *number / 100 : as_hectopascals(*number)}};
    }
  }
  return {};
}

}  // namespace

std::optional<Likeness> likeness_of(const std::string& name, const labels::Attributes& attributes) {
  static const std::regex derived(
      "anom|tendency|gust|shear|stress|flux|thickness|error|deviation|spread|varian|sea water");
  static const std::regex related("^$|unknown|geopotential|height|wind");
  const std::string own = as_words(labels::base_name(name));
  const std::string standard = as_words(attributes.text("standard_name"));
  const std::string described = as_words(attributes.text("long_name"));
  if (std::regex_search(own + "; " + standard + "; " + described, derived)) return std::nullopt;
  std::optional<Likeness> best;
  for (const Element element : {Element::height, Element::eastward, Element::northward}) {
    const int rank = (is_described_as(element, standard) || is_described_as(element, described) ? 2 : 0) +
                     (has_name_of(element, own) && std::regex_search(standard, related) ? 1 : 0);
    if (rank > (best ? best->rank : 0)) best = {element, rank};
  }
  return best;
}

std::optional<int64_t> Level::find(double wanted) const {
  const auto found =
      std::ranges::find_if(pressures, [&](double own) { return std::abs(own - wanted) < 1e-4 * wanted; });
  return found == pressures.end() ? std::nullopt : std::optional(found - pressures.begin());
}

/// Merging files gives every variable the scalar coordinates of all, so what a variable says of itself comes first.
Level level_of(const std::string& name, const labels::Labels& notes, Element element) {
  const std::string own = as_words(labels::base_name(name));
  const std::string grib_type = notes.attributes.text("GRIB_typeOfLevel");
  if ((!grib_type.empty() && !grib_type.starts_with("isobaricIn")) || names_other_level(own))
    return {Level::Kind::other};
  const Level along_axis = level_by_coordinates(notes, 1);
  const Level by_words = level_by_words(own, notes.attributes, element);
  // A field of one level may have been spread along the axis of the others.
  if (along_axis.kind != Level::Kind::unstated) return by_words.kind == Level::Kind::other ? by_words : along_axis;
  if (names_other_level(
          words_of(notes.attributes, {"level_type", "level_desc", "Grib2_Level_Desc", "Grib1_Level_Desc"})))
    return {Level::Kind::other};
  return by_words.kind != Level::Kind::unstated ? by_words : level_by_coordinates(notes, 0);
}

double unit_factor(const std::string& label, const labels::Attributes& attributes, bool is_wind, double typical) {
  constexpr double kStandardGravity = 9.80665;
  std::string units = attributes.text("units");
  // GrADS has them at the end of the description.
  const std::string described = attributes.text("long_name");
  if (const size_t open = described.rfind('['); units.empty() && open != std::string::npos)
    units = described.substr(open + 1, described.find(']', open) - open - 1);
  if (units.empty())
    return !is_wind && (attributes.text("standard_name") == "geopotential" || typical > 3) ? 1 / kStandardGravity : 1;
  // Without their spaces, these would be per millisecond and the like.
  const std::string squeezed = labels::simplified(units);
  if (squeezed == "ms-1") units = "m s-1";
  if (squeezed == "m2s-2" || squeezed == "jkg-1") units = "m2 s-2";
  if (const auto change = labels::conversion(units, is_wind ? "m s-1" : "m")) return static_cast<double>(change->scale);
  if (const auto change = is_wind ? std::nullopt : labels::conversion(units, "m2 s-2"))
    return static_cast<double>(change->scale) / kStandardGravity;
  refuse("{} is in '{}', which is not known; give it in {}", label, units, is_wind ? "m s-1" : "m or m2 s-2");
}

}  // namespace spillway::models::sphere
