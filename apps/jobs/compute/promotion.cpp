#include "apps/jobs/compute/promotion.h"

#include <cmath>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::NodePtr;
using expression::Operator;
using labels::Number;

bool is_signed_whole(ElementType type) { return !is_floating(type) && static_cast<int>(type) % 2 == 1; }

/// The least number of a type of integers, and the first beyond it.
std::pair<Number, Number> whole_range(ElementType type) {
  const Number count = std::ldexp(Number{1}, 8 * static_cast<int>(size_of(type)));
  const Number least = is_signed_whole(type) ? -count / 2 : 0;
  return {least, least + count};
}

bool fits_whole(Number value, ElementType type) {
  const auto [least, beyond] = whole_range(type);
  return value >= least && value < beyond;
}

/// Those whose result is one of their operands.
bool chooses(Operator op) { return op == Operator::minimum || op == Operator::maximum || op == Operator::where; }

bool keeps_whole(Operator op) {
  using enum Operator;
  return chooses(op) || is_bitwise(op) ||
         contains(std::array{add, subtract, multiply, negate, abs, sign, floor, ceil, round, remainder, floor_divide,
                             less, less_equal, equal, not_equal},
                  op);
}

/// As in NumPy, the least type of integers that holds both. No type holds both int64 and uint64.
std::optional<ElementType> joint_whole(ElementType a, ElementType b) {
  if (is_signed_whole(a) == is_signed_whole(b)) return std::max(a, b);
  if (is_signed_whole(a)) std::swap(a, b);
  if (a == ElementType::u64) return std::nullopt;
  return std::max(b, static_cast<ElementType>(static_cast<int>(a) + 3));
}

/// The type of integers that holds all the operands. With `or_masked`, floats that stand for integers count too.
std::optional<ElementType> whole_type_of(const std::vector<Labelled>& operands, bool or_masked) {
  std::optional<ElementType> type;
  for (const Labelled& operand : operands) {
    if (operand.constant && operand.constant->is_whole) continue;
    const ElementType own = or_masked ? operand.notes.whole_type.value_or(operand.node->type) : operand.node->type;
    type = is_floating(own) ? std::nullopt : joint_whole(type.value_or(own), own);
    if (!type) return std::nullopt;
  }
  for (const Labelled& operand : operands) {
    if (!type || !operand.constant || fits_whole(operand.constant->value, *type)) continue;
    if (size_of(*type) == 8 || !fits_whole(operand.constant->value, ElementType::i64)) return std::nullopt;
    type = ElementType::i64;
  }
  return type;
}

NodePtr constant_like(const NodePtr& other, Number value, ElementType type = ElementType::f64) {
  NodePtr constant = expression::constant_node(value, type);
  if (other->shape.empty()) return constant;
  return expression::view_node(constant, {},
                               collect(other->shape, [](int64_t length) { return expression::ViewAxis{length}; }));
}

NodePtr apply_exactly(Operator op, const std::vector<Labelled>& operands, ElementType whole) {
  std::vector<NodePtr> nodes = collect(operands, [&](const Labelled& operand) {
    return operand.constant ? constant_like(operand.node, operand.constant->value, whole) : operand.node;
  });
  if (op == Operator::where && !operands[0].is_boolean)
    nodes[0] =
        expression::map_node(Operator::not_equal, {operands[0].node, constant_like(nodes[0], 0)}, ElementType::u8);
  return expression::whole_map_node(op, std::move(nodes), whole);
}

/// Bits that are shifted beyond a narrow type are lost.
NodePtr shift_left_within(const std::vector<Labelled>& operands, ElementType type) {
  const ElementType wide = is_signed_whole(type) ? ElementType::i64 : ElementType::u64;
  NodePtr node = apply_exactly(Operator::left_shift, operands, wide);
  for (const Operator op : {Operator::left_shift, Operator::right_shift})
    node = expression::whole_map_node(op, {node, constant_like(node, 64 - 8 * size_of(type), wide)}, wide);
  return expression::rounded_node(node, type);
}

Labelled apply_bitwise(Operator op, const std::vector<Labelled>& operands) {
  const std::vector<NodePtr> nodes = collect(operands, &Labelled::node);
  if (op <= Operator::bitwise_xor && std::ranges::all_of(operands, &Labelled::is_boolean)) {
    const Operator logical = op == Operator::bitwise_and
                                 ? Operator::logical_and
                                 : (op == Operator::bitwise_or ? Operator::logical_or : Operator::logical_xor);
    return {expression::map_node(logical, nodes, ElementType::u8), {}, false, true};
  }
  if (const std::optional<ElementType> type = whole_type_of(operands, false)) {
    if (size_of(*type) == 8) return {apply_exactly(op, operands, *type)};
    return {op == Operator::left_shift ? shift_left_within(operands, *type) : expression::map_node(op, nodes, *type)};
  }
  const std::optional<ElementType> masked = whole_type_of(operands, true);
  if (!masked)
    refuse(
        "&, |, ^, ~, << and >> are for truth values and for integers that share a type; put brackets round each "
        "comparison, and write a power with **");
  Labelled result{expression::map_node(op, nodes, ElementType::f64)};
  result.notes.whole_type = masked;
  return result;
}

double rounded_to(ElementType type, double value) {
  if (type == ElementType::f32) return static_cast<float>(value);
  if (!std::isfinite(value) || value == 0) return value;
  const bool is_half = type == ElementType::f16;
  const int last_digit = std::max(std::ilogb(value), is_half ? -14 : -126) - (is_half ? 10 : 7);
  const double rounded = std::ldexp(std::rint(std::ldexp(value, -last_digit)), last_digit);
  return std::abs(rounded) < (is_half ? 0x1p16 : 0x1p128) ? rounded : std::copysign(INFINITY, value);
}

/// As in NumPy, a stored 0.1 equals 0.1.
void compare_in_type_of(Labelled& array, Labelled& number) {
  const ElementType type = array.node->type;
  if (!number.constant || !is_floating(type) || type == ElementType::f64) return;
  number.node = constant_like(number.node, rounded_to(type, static_cast<double>(number.constant->value)));
  if (type == ElementType::f32) array.node = expression::rounded_node(array.node, type);
}

/// A whole number beyond the type of an array of integers would otherwise have both taken as floats, and rounded.
void bound_by_type_of(Operator op, const Labelled& array, Labelled& number) {
  const ElementType type = array.node->type;
  if (array.is_literal || array.is_boolean || is_floating(type) || !number.constant || !number.constant->is_whole)
    return;
  const Number value = number.constant->value;
  if (fits_whole(value, type)) return;
  if (gives_truth(op)) {
    number.constant = {value < 0 ? -INFINITY : INFINITY, false};
  } else if (op == (value < 0 ? Operator::maximum : Operator::minimum)) {
    const auto [least, beyond] = whole_range(type);
    number.constant->value = std::clamp(value, least, beyond - 1);
  }
  number.node = constant_like(number.node, number.constant->value);
}

/// Sums and products of 64-bit integers are exact in a Number. Nothing where a double will do.
std::optional<Number> fold_exactly(Operator op, Number a, Number b) {
  if (op == Operator::add) return a + b;
  if (op == Operator::subtract) return a - b;
  if (op == Operator::multiply) return a * b;
  if (op == Operator::negate && a != 0) return -a;
  if (op == Operator::power) return std::pow(a, b);
  if (op == Operator::left_shift) return a * std::pow(Number{2}, b);
  const bool are_narrow = fits_whole(a, ElementType::i64) && fits_whole(b, ElementType::i64) && b != 0;
  if (!are_narrow || !(is_bitwise(op) || op == Operator::remainder || op == Operator::floor_divide))
    return std::nullopt;
  return expression::apply_whole<int64_t>(op, static_cast<int64_t>(a), static_cast<int64_t>(b), 0);
}

}  // namespace

ElementType arithmetic_type(const std::vector<Labelled>& operands) {
  bool has_floats = false;
  for (const Labelled& operand : operands) {
    const ElementType type = operand.node->type;
    if (operand.is_literal) continue;
    if (size_of(type) > (is_floating(type) ? 4U : 2U)) return ElementType::f64;
    has_floats = has_floats || is_floating(type);
  }
  return has_floats ? ElementType::f32 : ElementType::f64;
}

std::optional<Labelled::Constant> fold(Operator op, const std::vector<Labelled>& operands) {
  std::array<Number, 3> values{};
  bool is_whole = true;
  for (size_t index = 0; index < operands.size(); ++index) {
    const std::optional<Labelled::Constant>& constant = operands[index].constant;
    if (!constant) return std::nullopt;
    values[index] = constant->value;
    is_whole = is_whole && constant->is_whole;
  }
  if (gives_truth(op) || (is_bitwise(op) && !is_whole)) return std::nullopt;
  const auto [a, b, c] = values;
  Number value = expression::apply(op, static_cast<double>(a), static_cast<double>(b), static_cast<double>(c));
  is_whole = is_whole && (keeps_whole(op) || (op == Operator::power && b >= 0));
  if (is_whole) value = fold_exactly(op, a, b).value_or(value);
  return Labelled::Constant{value, is_whole && std::abs(value) <= 0x1p64L};
}

Labelled apply_typed(Operator op, std::vector<Labelled> operands) {
  if (is_bitwise(op)) return apply_bitwise(op, operands);
  if (operands.size() == 2 && (gives_truth(op) || chooses(op))) {
    bound_by_type_of(op, operands[0], operands[1]);
    bound_by_type_of(op, operands[1], operands[0]);
  }
  const std::vector<Labelled> values(operands.begin() + (op == Operator::where ? 1 : 0), operands.end());
  const std::optional<ElementType> whole = keeps_whole(op) ? whole_type_of(values, false) : std::nullopt;
  const bool is_wide = whole && std::ranges::any_of(values, [](const Labelled& one) {
                         return !one.constant && size_of(one.node->type) == 8;
                       });
  Labelled result;
  result.is_boolean = gives_truth(op) || (chooses(op) && std::ranges::all_of(values, &Labelled::is_boolean));
  if (whole && (is_wide || (chooses(op) && size_of(*whole) == 8))) {
    result.node = apply_exactly(op, operands, *whole);
    return result;
  }
  if (gives_truth(op) && operands.size() == 2) {
    compare_in_type_of(operands[0], operands[1]);
    compare_in_type_of(operands[1], operands[0]);
  }
  const ElementType type =
      gives_truth(op) ? ElementType::u8 : (whole && chooses(op) ? *whole : arithmetic_type(values));
  result.node = expression::map_node(op, collect(operands, &Labelled::node), type);
  return result;
}

}  // namespace spillway::jobs
