#include "apps/jobs/compute/labelled.h"

#include "apps/jobs/compute/alignment.h"
#include "apps/jobs/compute/indexing.h"
#include "apps/jobs/compute/pending.h"
#include "apps/jobs/compute/promotion.h"
#include "apps/jobs/compute/unit_rules.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

Labelled literal(labels::Number value, bool is_whole) {
  return {.node = expression::constant_node(value), .is_literal = true, .constant = {{value, is_whole}}};
}

Labelled several(std::vector<std::pair<std::string, Labelled>> members) {
  Labelled result = members.at(0).second;
  result.members = std::make_shared<const decltype(members)>(std::move(members));
  return result;
}

Labelled combine(expression::Operator op, const std::vector<Labelled>& operands) {
  for (size_t own = 0; operands.size() == 2 && own < 2; ++own) {
    if (!operands[own].pending) continue;
    const Labelled array = without_pending(operands[own]);
    if (const std::optional<Labelled> other = operands[own].pending->spread(array, finished(operands[1 - own])))
      return combine(op, own == 0 ? std::vector{array, *other} : std::vector{*other, array});
  }
  for (const Labelled& operand : operands) finished(operand);
  const bool are_single = std::ranges::all_of(operands, [](const Labelled& one) { return one.shape().empty(); });
  if (const std::optional<Labelled::Constant> folded = are_single ? fold(op, operands) : std::nullopt)
    return literal(folded->value, folded->is_whole);
  std::vector<Labelled> matched = operands;
  match_units(op, matched);
  labels::ArrayNotes notes = align(matched);
  Labelled result = apply_typed(op, matched);
  notes.whole_type = result.notes.whole_type;
  result.notes = std::move(notes);
  result.is_literal = std::ranges::all_of(operands, &Labelled::is_literal);
  result.is_transposed = std::ranges::any_of(operands, &Labelled::is_transposed);
  derive_units(op, matched, result);
  return result;
}

Labelled invert(const Labelled& array) {
  if (array.is_boolean) return combine(expression::Operator::logical_not, {array});
  const ElementType type = array.notes.whole_type.value_or(array.node->type);
  const bool is_unsigned = name_of(type).starts_with('u');
  const labels::Number ones = is_unsigned ? static_cast<labels::Number>(UINT64_MAX >> (64 - 8 * size_of(type))) : -1;
  return combine(expression::Operator::bitwise_xor, {array, literal(ones, true)});
}

Labelled matrix_product(const Labelled& a, const Labelled& b) {
  const Shape& left = finished(a).shape();
  const Shape& right = finished(b).shape();
  const auto is_factor = [](const Shape& shape) { return shape.size() == 1 || shape.size() == 2; };
  if (!is_factor(left) || !is_factor(right) || left.back() != right[0]) {
    refuse("the shapes {} and {} cannot be multiplied; '@' takes matrices or vectors whose inner lengths agree",
           format_shape(left), format_shape(right));
  }
  constexpr Subscript kNew{Subscript::Kind::new_axis};
  constexpr Subscript kFirst{Subscript::Kind::index, 0};
  if (left.size() == 1) return subscript(matrix_product(subscript(a, {kNew}), b), {kFirst});
  if (right.size() == 1) return subscript(matrix_product(a, subscript(b, {{}, kNew})), {{}, kFirst});

  const Labelled matched = in_order_of(a, 1, b, 0);
  Labelled result{expression::product_node(a.node, matched.node, arithmetic_type({a, b}))};
  labels::Labels columns = b.notes;
  columns.arrange({std::nullopt, 1});
  result.notes.axes = a.notes.axes;
  result.notes.coordinates = a.notes.coordinates;
  result.notes.groups = a.notes.groups;
  result.notes.clear(1);
  result.notes.axes[1] = columns.axes[1];
  for (const labels::Coordinate& coordinate : columns.coordinates) {
    if (!coordinate.axes.empty() && !result.notes.find(coordinate.name)) result.notes.coordinates.push_back(coordinate);
  }
  drop_repeated_axes(result.notes);
  derive_units(expression::Operator::multiply, {a, b}, result);
  return result;
}

}  // namespace spillway::jobs
