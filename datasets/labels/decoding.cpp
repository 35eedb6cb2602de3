#include "datasets/labels/decoding.h"

#include <cmath>
#include <limits>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::labels {
namespace {

/// CF's names, and those of satellite products in plain HDF5.
constexpr std::array kMarkerNames{"_FillValue", "missing_value", "MissingValue", "FillValue",
                                  "_Fillvalue", "_fillvalue",    "fill_value",   "CodeMissingValue"};

ElementType with_sign(ElementType type, bool is_signed) {
  return is_floating(type) ? type : static_cast<ElementType>(static_cast<int>(type) / 2 * 2 + (is_signed ? 1 : 0));
}

/// How stored numbers become what they mean.
struct Encoding {
  Encoding(ElementType in_file, const Attributes& attributes, std::optional<Number> unwritten)
      : stored(type_by(attributes, in_file)),
        is_resigned(stored != in_file),
        scale(attributes.number("scale_factor").value_or(1)),
        offset(attributes.number("add_offset").value_or(0)),
        is_packed(scale != 1 || offset != 0),
        unpacks_to_float(has_float_packing(attributes) && (size_of(stored) <= 2 || stored == ElementType::f32)) {
    for (const char* name : kMarkerNames) {
      for (const Number marker : attributes.all_numbers(name)) add_marker(marker);
    }
    least = limit(attributes, "valid_min", 0);
    greatest = limit(attributes, "valid_max", 1);
    if (states_unpacked_range(attributes)) {
      least = (least - offset) / scale;
      greatest = (greatest - offset) / scale;
      if (scale < 0) std::swap(least, greatest);
      std::tie(least, greatest) = std::pair(least - 0.5, greatest + 0.5);
    } else {
      std::tie(least, greatest) = std::pair(as_stored(least), as_stored(greatest));
    }
    is_declared = !markers.empty() || !std::isnan(least) || !std::isnan(greatest);
    if (unwritten && !attributes.has("_FillValue") && stored == in_file) add_marker(*unwritten);
  }

  /// NetCDF 3 has no unsigned types, so a file says so with an attribute, or for bytes with a wider range.
  static ElementType type_by(const Attributes& attributes, ElementType type) {
    const std::string sign = lower_case(attributes.text("_Unsigned"));
    if (sign == "true" || sign == "false") return with_sign(type, sign == "false");
    const bool is_wider = limit(attributes, "valid_min", 0) >= 0 && limit(attributes, "valid_max", 1) > 127;
    return type == ElementType::i8 && is_wider && !is_in_floats(attributes) ? ElementType::u8 : type;
  }

  /// As CF says, unpacked values have the type of these attributes.
  static bool has_float_packing(const Attributes& attributes) {
    const auto is_float = [&](const char* name) {
      return attributes.numbers.contains(name) && attributes.numbers.at(name).type == ElementType::f32;
    };
    return is_float("scale_factor") && (is_float("add_offset") || !attributes.has("add_offset"));
  }

  static Number limit(const Attributes& attributes, const char* name, size_t index) {
    const std::vector<Number> own = attributes.all_numbers(name);
    const std::vector<Number> range = attributes.all_numbers("valid_range");
    return !own.empty() ? own[0] : (range.size() == 2 ? range[index] : NAN);
  }

  static bool is_in_floats(const Attributes& attributes) {
    return std::ranges::any_of(std::array{"valid_range", "valid_min", "valid_max"}, [&](const char* name) {
      return attributes.numbers.contains(name) && is_floating(attributes.numbers.at(name).type);
    });
  }

  /// A range in floats on packed integers is in the unpacked units, unless it is far wider than all that those can be.
  bool states_unpacked_range(const Attributes& attributes) const {
    constexpr double kFarWider = 100;
    return is_packed && !is_floating(stored) && is_in_floats(attributes) &&
           !(greatest - least > kFarWider * std::abs(scale) * span());
  }

  Number span() const { return std::ldexp(Number{1}, 8 * static_cast<int>(size_of(stored))); }

  /// An attribute may have another precision, or the other sign.
  Number as_stored(Number value) const {
    if (stored == ElementType::f32) return static_cast<float>(value);
    if (is_floating(stored)) return value;
    if (stored == with_sign(stored, false))
      return value < 0 && value >= -span() / 2 && is_resigned ? value + span() : value;
    return value >= span() / 2 && value < span() && is_resigned ? value - span() : value;
  }

  void add_marker(Number marker) {
    if (!std::isnan(marker) && !contains(markers, as_stored(marker))) markers.push_back(as_stored(marker));
  }

  template <class T>
  void mask(std::span<T> values) const {
    for (const Number wide : markers) {
      const auto marker = static_cast<T>(wide);
      for (T& value : values) value = value == marker ? NAN : value;
    }
    const auto low = static_cast<T>(least);
    const auto high = static_cast<T>(greatest);
    if (std::isnan(low) && std::isnan(high)) return;
    for (T& value : values) value = value < low || value > high ? NAN : value;
  }

  template <class T>
  bool has_missing(std::span<const T> values) const {
    const auto fits = [](Number value) {
      return value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    };
    const std::ranges::minmax_result<T> ends = std::ranges::minmax(values);
    return ends.min < least || ends.max > greatest || std::ranges::any_of(markers, [&](Number marker) {
             return fits(marker) && marker >= ends.min && marker <= ends.max &&
                    contains(values, static_cast<T>(marker));
           });
  }

  ElementType stored;
  bool is_resigned;
  double scale;
  double offset;
  bool is_packed;
  bool unpacks_to_float;
  bool is_declared = false;  ///< The attributes say that values may be missing.
  std::vector<Number> markers;
  Number least = NAN;
  Number greatest = NAN;
};

class DecodedArray final : public StoredArray {
 public:
  DecodedArray(std::shared_ptr<StoredArray> stored, io::ArrayInfo info, std::shared_ptr<const Encoding> encoding)
      : StoredArray(std::move(info), stored->costs()), stored_(std::move(stored)), encoding_(std::move(encoding)) {
    notes = stored_->notes;
    if (!stored_->shortcut.open) return;
    shortcut = {stored_->shortcut.path, [open = stored_->shortcut.open, own = this->info(), how = encoding_] {
                  return std::make_shared<DecodedArray>(open(), own, how);
                }};
  }

  size_t box_workspace_bytes(int64_t elements) const override { return stored_->box_workspace_bytes(elements); }

  void read_box(const Box& box, Bytes out, Bytes workspace) override {
    const size_t count = volume_of(box);
    const Encoding& how = *encoding_;
    stored_->read_box(box, out.first(count * size_of(how.stored)), workspace);
    if (!is_floating(info().type)) return require_all_present(out);
    if (how.stored == ElementType::f32 && !how.is_packed)
      return how.mask(std::span(reinterpret_cast<float*>(out.data()), count));
    widen_in_place(out, count, how.stored, info().type, [&](std::span<double> values) {
      how.mask(values);
      if (!how.is_packed) return;
      for (double& value : values)
        value = (how.unpacks_to_float ? static_cast<float>(value * how.scale) : value * how.scale) + how.offset;
    });
  }

 private:
  void require_all_present(ConstBytes stored) const {
    visit_type(info().type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        if (stored.empty() ||
            !encoding_->has_missing(std::span(reinterpret_cast<const T*>(stored.data()), stored.size() / sizeof(T))))
          return;
        throw MissingWhole(
            fmt::format("{} has missing values, which {} cannot hold; multiply it by 1.0 to get floats with NaN",
                        info().label, name_of(info().type)));
      }
    });
  }

  std::shared_ptr<StoredArray> stored_;
  std::shared_ptr<const Encoding> encoding_;
};

ElementType decoded_type(const Encoding& how, io::Wholes wholes) {
  if (how.is_packed) return how.unpacks_to_float ? ElementType::f32 : ElementType::f64;
  const bool may_lack = how.is_declared || !how.markers.empty();
  if (!may_lack || how.stored == ElementType::f32) return how.stored;
  const bool is_wide = how.stored == ElementType::i64 || how.stored == ElementType::u64;
  if (!is_floating(how.stored) && wholes != io::Wholes::as_floats && (is_wide || !how.is_declared)) return how.stored;
  return size_of(how.stored) <= 2 ? ElementType::f32 : ElementType::f64;
}

}  // namespace

std::shared_ptr<StoredArray> decoded(std::shared_ptr<StoredArray> stored, Attributes attributes,
                                     std::optional<Number> unwritten, io::Wholes wholes) {
  io::ArrayInfo info = stored->info();
  const auto how = std::make_shared<Encoding>(info.type, attributes, unwritten);
  // NetCDF has no truth values, so xarray notes them in an attribute.
  info.is_boolean = info.is_boolean || (attributes.text("dtype") == "bool" && size_of(info.type) == 1);
  if (attributes.text("dtype") == "bool") attributes.erase({"dtype"});
  if (wholes == io::Wholes::as_stored && !is_floating(info.type) && !how->is_packed && !info.is_boolean) {
    // No attribute tells another file what stands for a place that was never written.
    if (unwritten && !attributes.has("_FillValue") && !how->is_resigned &&
        !contains(attributes.all_numbers("missing_value"), *unwritten))
      stored = std::make_shared<DecodedArray>(std::move(stored), info,
                                              std::make_shared<Encoding>(info.type, Attributes(), unwritten));
    stored->notes.attributes = std::move(attributes);
    return stored;
  }
  info.type = decoded_type(*how, wholes);
  if (info.is_boolean && !is_floating(info.type)) info.type = ElementType::u8;
  info.is_boolean = info.is_boolean && info.type == ElementType::u8;
  const bool changes = info.type != stored->info().type || info.is_boolean != stored->info().is_boolean ||
                       how->is_packed || how->is_declared || !how->markers.empty();
  if (changes) stored = std::make_shared<DecodedArray>(std::move(stored), info, how);
  if (is_floating(info.type) && !is_floating(how->stored) && !how->is_packed) stored->notes.whole_type = how->stored;
  for (const char* name : kMarkerNames) attributes.erase({name});
  attributes.erase({"_Unsigned", "scale_factor", "add_offset"});
  if (how->is_packed || how->is_resigned) attributes.erase({"valid_range", "valid_min", "valid_max"});
  stored->notes.attributes = std::move(attributes);
  return stored;
}

}  // namespace spillway::labels
