#include "apps/jobs/compute/unit_rules.h"

#include <cmath>
#include <set>

#include "datasets/labels/matching.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using expression::Operator;

/// CF's way to say that a temperature is a difference, which converts without an offset.
constexpr const char* kDifference = "temperature: difference";

struct Measure {
  std::string units{};
  Labelled::Quantity quantity{};

  std::string any_units() const { return units.empty() ? quantity.former_units : units; }
};

bool names_anomaly(const labels::Attributes& attributes, const char* key) {
  return lower_case(attributes.text(key)).find("anomal") != std::string::npos;
}

Measure measure_of(const Labelled& array) {
  Measure measure{array.units(), array.quantity};
  const labels::Attributes& attributes = array.notes.attributes;
  if (attributes.text("units_metadata") == kDifference || names_anomaly(attributes, "standard_name") ||
      names_anomaly(attributes, "long_name"))
    measure.quantity.zeros = 0;
  measure.quantity.is_factor = measure.quantity.is_factor || array.is_boolean;
  return measure;
}

bool holds_dates(const Labelled& array) { return labels::counts_dates(array.notes.attributes); }

/// "days" for "days since 2000-01-01".
std::string without_origin(const std::string& units) { return units.substr(0, lower_case(units).find(" since ")); }

bool is_sum(Operator op) { return op == Operator::add || op == Operator::subtract; }

bool needs_like_units(Operator op) {
  using enum Operator;
  return contains(std::array{add, subtract, minimum, maximum, where, hypot, arctan2, remainder, floor_divide, less,
                             less_equal, equal, not_equal},
                  op);
}

std::optional<labels::Conversion> conversion_between(Operator op, const Labelled& first, const Labelled& second) {
  if (holds_dates(first) != holds_dates(second))
    return is_sum(op) ? labels::conversion(without_origin(second.units()), without_origin(first.units()))
                      : std::nullopt;
  return labels::conversion_between(second.notes.attributes, first.notes.attributes);
}

Labelled converted(const Labelled& array, labels::Number scale, labels::Number offset, const std::string& units) {
  Labelled result = array;
  if (scale != 1) result = combine(Operator::multiply, {result, literal(scale)});
  if (offset != 0) result = combine(Operator::add, {result, literal(offset)});
  result.notes.attributes.set_text("units", units);
  result.quantity = measure_of(array).quantity;
  return result;
}

/// A number may be meant to change the units, as in `rain * 86400`. They are kept only where it hardly can be.
Measure scaled(const Measure& array, double factor) {
  const double zeros = array.quantity.zeros * factor;
  const bool is_mean = std::abs(zeros - 1) < 1e-9;
  const bool is_plain = !array.units.empty() && contains(std::array{0.5, 1.0, 2.0}, std::abs(factor));
  if (is_mean || is_plain)
    return {array.any_units(), {"", is_mean ? 1 : zeros, array.quantity.is_factor && factor == 1}};
  return {"", {array.any_units(), zeros}};
}

Measure product_of(const Labelled& first, const Labelled& second, double power) {
  const Measure a = measure_of(first);
  const Measure b = measure_of(second);
  if (holds_dates(first) || holds_dates(second)) return {};
  if (second.constant) return scaled(a, std::pow(static_cast<double>(second.constant->value), power));
  if (first.constant && power == 1) return scaled(b, static_cast<double>(first.constant->value));
  if (b.quantity.is_factor) return {a.units, {"", second.is_boolean ? a.quantity.zeros : NAN, a.quantity.is_factor}};
  if (a.quantity.is_factor && power == 1) return {b.units, {"", first.is_boolean ? b.quantity.zeros : NAN}};
  const bool is_one = a.quantity.is_factor || (first.constant && first.constant->value == 1);
  if ((a.units.empty() && !is_one) || b.units.empty()) return {};
  return {labels::product_of_units(is_one ? "1" : a.units, 1, b.units, power), {"", NAN}};
}

Measure sum_of(const Labelled& first, const Labelled& second, double sign) {
  const Measure a = measure_of(first);
  const Measure b = measure_of(second);
  const double zeros = a.quantity.zeros + sign * b.quantity.zeros;
  if (holds_dates(first) && holds_dates(second)) return {sign < 0 ? without_origin(a.units) : "", {"", 0}};
  if (holds_dates(first) || holds_dates(second)) return holds_dates(first) ? a : (sign > 0 ? b : Measure());
  // Adding a number is how units are changed.
  if (first.constant || second.constant || a.any_units() != b.any_units()) return {};
  if (!a.units.empty() && !b.units.empty()) return {a.units, {"", zeros}};
  return scaled({"", {a.any_units(), zeros}}, 1);
}

/// A limit or a filling keeps the units.
Measure choice_of(const Labelled& first, const Labelled& second) {
  if (first.constant || second.constant) return measure_of(first.constant ? second : first);
  return first.units() == second.units() ? measure_of(first) : Measure();
}

Measure raised(const Labelled& array, double power) {
  if (array.units().empty() || holds_dates(array)) return {"", {"", NAN, array.quantity.is_factor}};
  return {labels::product_of_units(array.units(), power), {"", NAN}};
}

Measure measure_of(Operator op, const std::vector<Labelled>& in) {
  using enum Operator;
  if (is_sum(op)) return sum_of(in[0], in[1], op == add ? 1 : -1);
  if (op == multiply || op == divide) return product_of(in[0], in[1], op == multiply ? 1 : -1);
  if (op == negate) return holds_dates(in[0]) ? Measure() : scaled(measure_of(in[0]), -1);
  if (contains(std::array{abs, floor, ceil, round}, op)) return measure_of(in[0]);
  if (contains(std::array{minimum, maximum, where, hypot, remainder}, op))
    return choice_of(in[in.size() - 2], in.back());
  if (op == sqrt) return raised(in[0], 0.5);
  if (op == power) {
    const std::optional<Labelled::Constant>& exponent = in[1].constant;
    return exponent ? raised(in[0], static_cast<double>(exponent->value)) : Measure();
  }
  return {"", {"", NAN, contains(std::array{exp, sin, cos, tan, tanh, sign}, op)}};
}

bool is_temperature(const std::string& units) {
  const std::string plain = lower_case(labels::product_of_units(units, 1), "_");
  return contains(std::array{"k", "kelvin", "degc", "celsius", "degf", "fahrenheit"}, plain);
}

void assign(const Measure& measure, const std::string& units_before, Labelled& result) {
  labels::Attributes& attributes = result.notes.attributes;
  attributes.erase({"valid_range", "valid_min", "valid_max", "actual_range", "flag_values", "flag_masks",
                    "flag_meanings", "units_metadata", "least_significant_digit", "ancillary_variables", "_FillValue",
                    "missing_value"});
  if (measure.units.empty() || measure.units != units_before || measure.quantity.zeros != 1)
    attributes.erase({"standard_name", "GRIB_units"});
  if (result.is_boolean || measure.quantity.is_factor) attributes.erase({"long_name"});
  for (const char* key : {"standard_name", "long_name"}) {
    if (measure.quantity.zeros != 0 && names_anomaly(attributes, key)) attributes.erase({key});
  }
  attributes.set_text("units", measure.units);
  if (!labels::counts_dates(attributes) || measure.units == without_origin(measure.units))
    attributes.erase({"calendar"});
  if (measure.quantity.zeros == 0 && !measure.units.empty() && is_temperature(measure.units))
    attributes.set_text("units_metadata", kDifference);
  result.quantity = measure.quantity;
}

}  // namespace

void match_units(Operator op, std::vector<Labelled>& operands) {
  if (!needs_like_units(op) && op != Operator::divide) return;
  // A duration takes the unit of the dates that it is added to.
  const bool swaps = holds_dates(operands.back()) && !holds_dates(operands[operands.size() - 2]);
  const Labelled& first = operands[operands.size() - (swaps ? 1 : 2)];
  Labelled& second = operands[operands.size() - (swaps ? 2 : 1)];
  if (first.units().empty() || second.units().empty()) return;
  const std::optional<labels::Conversion> change = conversion_between(op, first, second);
  if (op == Operator::divide && (!change || change->offset != 0 || first.units() == "1" || second.units() == "1"))
    return;
  const auto refuse_units = [&](const char* reason) {
    refuse(
        "the operands are in '{}' and in '{}', {}; convert one by a number, as in z / 9.80665 or t - 273.15, or write "
        ".values after it",
        first.units(), second.units(), reason);
  };
  if (!change) return refuse_units("which cannot be converted");
  const double zeros = measure_of(second).quantity.zeros;
  // One adds a difference to a temperature, and compares like with like.
  const bool is_likely = (op == Operator::add) == (measure_of(first).quantity.zeros == 0);
  if (change->offset != 0 && (std::isnan(zeros) || (zeros != 0 && !is_likely)))
    refuse_units("and the second could be a difference or not");
  second = converted(second, change->scale, change->offset == 0 ? 0 : change->offset * zeros,
                     holds_dates(second) ? first.units() : without_origin(first.units()));
}

void derive_units(Operator op, const std::vector<Labelled>& operands, Labelled& result) {
  const Labelled* first = nullptr;
  std::set<std::string> methods;
  for (size_t index = op == Operator::where ? 1 : 0; index < operands.size(); ++index) {
    const Labelled& operand = operands[index];
    if (operand.is_literal) continue;
    if (first) result.notes.attributes.drop_conflicts(operand.notes.attributes, true);
    if (!first) result.notes.attributes = (first = &operand)->notes.attributes;
    if (!operand.units().empty() || operand.notes.attributes.has("cell_methods"))
      methods.insert(operand.notes.attributes.text("cell_methods"));
  }
  // A field less its mean is no mean.
  if (methods.size() > 1) result.notes.attributes.erase({"cell_methods"});
  assign(measure_of(op, operands), first ? first->units() : "", result);
}

void derive_units(const expression::Statistic& statistic, int64_t count, const Labelled& operand, Labelled& result) {
  using Kind = expression::Statistic::Kind;
  Measure measure = measure_of(operand);
  if (statistic.kind == Kind::count) measure = {"", {"", NAN, true}};
  if (statistic.kind == Kind::sum)
    measure.quantity.zeros *= statistic.skips_nan && measure.quantity.zeros != 0 ? NAN : static_cast<double>(count);
  if (statistic.kind == Kind::sum && holds_dates(operand)) measure = {};
  if (statistic.kind == Kind::spread || statistic.kind == Kind::variance)
    measure = {without_origin(measure.units), {"", 0}};
  if (statistic.kind == Kind::variance && !measure.units.empty())
    measure = {labels::product_of_units(measure.units, 2), {"", NAN}};
  result.notes.attributes = operand.notes.attributes;
  assign(measure, operand.units(), result);
}

}  // namespace spillway::jobs
