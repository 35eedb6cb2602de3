#include "datasets/formats/zarr/zarr_types.h"

#include <fmt/format.h>
#include <charconv>
#include <cmath>
#include <cstring>
#include <regex>

#include "datasets/formats/zarr/zarr_json.h"

namespace spillway::formats::zarr {
namespace {

constexpr std::array kNumberTypes{ElementType::u8,  ElementType::i8,  ElementType::u16, ElementType::i16,
                                  ElementType::u32, ElementType::i32, ElementType::u64, ElementType::i64,
                                  ElementType::f16, ElementType::f32, ElementType::f64};

/// `value` is one that a half can hold, as a fill value must be.
uint16_t bits_of_half(double value) {
  constexpr int kInfinity = 0x7c00;
  if (std::isnan(value)) return kInfinity + 0x200;
  const double size = std::min(std::abs(value), 0x1p16);
  const int exponent = std::max(std::ilogb(std::max(size, 0x1p-24)), -14);
  const auto magnitude = ((exponent + 14) << 10) + static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return magnitude + (std::signbit(value) ? 0x8000 : 0);
}

/// NumPy's dates and durations become integers with CF's units. The least integer is "not a time".
bool read_time_type(bool is_date, const std::string& unit, Layout& layout) {
  static const std::map<std::string, std::string> units{
      {"D", "days"},          {"h", "hours"},         {"m", "minutes"},     {"s", "seconds"},
      {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}};
  if (!units.contains(unit)) return false;
  labels::Attributes& attributes = layout.variable.attributes;
  layout.variable.type = ElementType::i64;
  attributes.set_text("units", units.at(unit) + (is_date ? " since 1970-01-01" : ""));
  if (is_date) attributes.set_text("calendar", "proleptic_gregorian");
  attributes.numbers["_FillValue"] = {{INT64_MIN}, ElementType::i64};
  return true;
}

bool read_known_type(char kind, size_t width, const std::string& unit, Layout& layout) {
  using Holds = Layout::Holds;
  layout.element_bytes = kind == 'U' ? 4 * width : width;
  if (kind == 'M' || kind == 'm') return width == 8 && read_time_type(kind == 'M', unit, layout);
  layout.variable.type = ElementType::u8;
  if (kind == 'b') layout.holds = Holds::truth_values;
  if (kind == 'S' || kind == 'U') layout.holds = kind == 'S' ? Holds::bytes : Holds::utf32;
  if (layout.holds != Holds::numbers) return kind != 'b' || width == 1;
  for (const ElementType type : kNumberTypes) {
    layout.variable.type = type;
    if (dtype_of(type).substr(1) == fmt::format("{}{}", kind, width)) return true;
  }
  return false;
}

}  // namespace

std::string dtype_of(ElementType type) {
  return fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', name_of(type)[0], size_of(type));
}

std::string dtype_of_version_3(const io::Json& data_type) {
  std::string name = data_type.is_object() ? data_type.at("name") : data_type;
  const auto setting = [&](const char* key) { return data_type.at("configuration").at(key); };
  for (const ElementType type : kNumberTypes) {
    if (name == name_of(type)) return dtype_of(type);
  }
  if (name == "bool") return "|b1";
  if (name == "string") return "|O";
  if (name == "null_terminated_bytes") return fmt::format("|S{}", setting("length_bytes").get<int64_t>());
  if (name == "fixed_length_utf32") return fmt::format("<U{}", setting("length_bytes").get<int64_t>() / 4);
  if ((name == "numpy.datetime64" || name == "numpy.timedelta64") && setting("scale_factor") == 1)
    return fmt::format("<{}8[{}]", name == "numpy.datetime64" ? 'M' : 'm', setting("unit").get<std::string>());
  return name;
}

void read_dtype(const std::string& dtype, Layout& layout) {
  static const std::regex form(R"([<>|]([a-zA-Z])([1-9]\d{0,4})(?:\[(\w+)\])?)");
  constexpr size_t kLongest = 32;
  std::smatch parts;
  layout.big_endian = dtype.starts_with('>');
  if (dtype == "|O") {
    layout.holds = Layout::Holds::utf8;
  } else if (dtype.size() > kLongest || !std::regex_match(dtype, parts, form) ||
             !read_known_type(parts.str(1)[0], std::stoul(parts[2]), parts[3], layout)) {
    layout.holds = Layout::Holds::other;
    layout.obstacle =
        fmt::format("holds elements of the type '{}', which are not plain numbers; save it as integers or floats",
                    dtype.substr(0, kLongest));
  }
  layout.variable.is_text = layout.is_text();
}

bool read_fill(const io::Json& value, Layout& layout) {
  const ElementType type = layout.variable.type;
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (value.is_null()) return true;
  if (uint64_t bits = 0; text.starts_with("0x")) {
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data() + 2, end, bits, 16).ptr != end) return false;
    std::memcpy(layout.fill.data(), &bits, sizeof bits);
    return true;
  }
  std::optional<labels::Number> number = number_in(text.empty() ? value : io::Json('\0' + text));
  if (!number) number = number_in(value);
  if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
  if (text == "NaT") number = INT64_MIN;
  if (!number) return false;
  if (type == ElementType::f16) {
    const uint16_t bits = bits_of_half(static_cast<double>(*number));
    std::memcpy(layout.fill.data(), &bits, sizeof bits);
    return true;
  }
  const bool fits = visit_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>)
      return *number >= std::numeric_limits<T>::min() && *number <= std::numeric_limits<T>::max();
    return true;
  });
  if (fits) labels::store_number(type, *number, layout.fill.data());
  return fits;
}

}  // namespace spillway::formats::zarr
