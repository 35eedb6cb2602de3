#include "apps/jobs/compute/labelled.h"

#include <cmath>
#include <numbers>

#include "datasets/labels/cf_conventions.h"
#include "datasets/loader/pairing.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

/// float32 stays that, and whole numbers become double.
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

Labelled view_of(const Labelled& base, Shape corner, const std::vector<expression::ViewAxis>& axes) {
  Labelled result{nullptr, {.attributes = base.notes.attributes}, base.is_literal, base.is_boolean};
  for (const expression::ViewAxis& axis : axes) {
    labels::AxisLabel label = axis.of ? base.notes.axes[*axis.of] : labels::AxisLabel();
    std::vector<double> values;
    for (int64_t i = 0; axis.of && !label.values.empty() && i < axis.length; ++i)
      values.push_back(label.values[corner[*axis.of] + i * axis.step]);
    label.values = std::move(values);
    result.notes.axes.push_back(std::move(label));
  }
  const bool keeps_rows = !axes.empty() && axes[0].of == 0 && axes[0].step == 1 && axes[0].length == base.shape()[0];
  if (keeps_rows) result.notes.shards = base.notes.shards;
  result.node = expression::view_node(base.node, std::move(corner), axes);
  return result;
}

Shape broadcast_shape(const std::vector<Labelled>& operands) {
  Shape shape;
  for (const Labelled& operand : operands) {
    const Shape& own = operand.shape();
    const Shape before = shape;
    shape.insert(shape.begin(), left_over(own.size(), shape.size()), 1);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      int64_t& length = shape[shape.size() - own.size() + axis];
      if (length != own[axis] && length != 1 && own[axis] != 1) {
        refuse("the shapes {} and {} cannot be broadcast together; after a reduction, add keepdims=True",
               format_shape(before), format_shape(own));
      }
      length = std::max(length, own[axis]);
    }
  }
  return shape;
}

Labelled broadcast(const Labelled& array, const Shape& shape) {
  if (array.shape() == shape) return array;
  std::vector<expression::ViewAxis> axes;
  axes.reserve(shape.size());
  const size_t added = shape.size() - array.shape().size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes.push_back({shape[axis], axis >= added && array.shape()[axis - added] == shape[axis]
                                     ? std::optional(axis - added)
                                     : std::nullopt});
  }
  return view_of(array, Shape(array.shape().size()), axes);
}

/// NumPy would pair such axes without a word, and give wrong numbers.
void require_same_axis(const labels::AxisLabel& a, const labels::AxisLabel& b) {
  const labels::Role role = labels::role_of(a);
  if (a.name != b.name && role != labels::Role::other && labels::role_of(b) != labels::Role::other &&
      role != labels::role_of(b)) {
    refuse("this would pair the axis '{}' with '{}'; after a reduction, add keepdims=True", a.name, b.name);
  }
  if (a.values.size() > 2 && a.values != b.values &&
      std::equal(a.values.begin(), a.values.end(), b.values.rbegin(), b.values.rend())) {
    refuse("'{}' runs in opposite directions in the two operands; turn one round with ::-1", a.name);
  }
  const bool is_place = role == labels::Role::latitude || role == labels::Role::longitude;
  if (is_place && a.values.size() > 2 && !b.values.empty() &&
      std::abs(a.values[0] - b.values[0]) > 0.25 * std::abs(a.values.back() - a.values[0])) {
    refuse("'{}' begins at {:g} in one operand and at {:g} in the other; select the same places from both with ``sel``",
           a.name, a.values[0], b.values[0]);
  }
}

/// Coordinates stay where all operands that have any agree.
labels::AxisLabel common_label(const std::vector<Labelled>& operands, size_t axis) {
  labels::AxisLabel common;
  for (const Labelled& operand : operands) {
    const labels::AxisLabel& label = operand.notes.axes[axis];
    if (label.name.empty()) continue;
    if (common.name.empty()) common = label;
    if (operand.shape()[axis] > 1) require_same_axis(common, label);
    if (label.values != common.values) common = {common.name};
  }
  return common;
}

std::string surviving_units(expression::Operator op, const std::vector<Labelled>& operands) {
  constexpr std::array kKeeping{expression::Operator::add,     expression::Operator::subtract,
                                expression::Operator::negate,  expression::Operator::abs,
                                expression::Operator::minimum, expression::Operator::maximum,
                                expression::Operator::hypot,   expression::Operator::where};
  if (!contains(kKeeping, op)) return "";
  std::optional<std::string> units;
  for (size_t index = op == expression::Operator::where ? 1 : 0; index < operands.size(); ++index) {
    // Adding a number is how units are changed, while a limit or a filling keeps them.
    if (operands[index].is_literal && op > expression::Operator::subtract) continue;
    const std::string own = operands[index].notes.attributes.text("units");
    if (units.value_or(own) != own || own.find(" since ") != std::string::npos) return "";
    units = own;
  }
  return units.value_or("");
}

expression::ViewAxis sliced(const Subscript& slice, size_t axis, int64_t length, int64_t& first) {
  const bool forwards = slice.step > 0;
  const auto bound = [&](int64_t place) {
    return std::clamp<int64_t>(place < 0 ? place + length : place, forwards ? 0 : -1, forwards ? length : length - 1);
  };
  first = bound(slice.start.value_or(forwards ? 0 : length));
  const int64_t reach = (bound(slice.stop.value_or(forwards ? length : -length - 1)) - first) * (forwards ? 1 : -1);
  if (reach <= 0) refuse("the slice selects nothing of axis {}, which has {} elements; widen it", axis, length);
  return {ceil_div(reach, std::abs(slice.step)), axis, slice.step};
}

Labelled area_weights(const Labelled& array) {
  const std::optional<size_t> axis = find_named_axis(array, "lat");
  if (!axis || array.notes.axes[*axis].values.empty())
    refuse("weighting by area needs a coordinate of latitudes, and this array has none; use nanmean");
  std::vector<double> weights = array.notes.axes[*axis].values;
  for (double& weight : weights) weight = std::cos(weight * std::numbers::pi / 180);
  Shape shape(array.shape().size(), 1);
  shape[*axis] = std::ssize(weights);
  const auto read = [weights, along = *axis](const Box& box, Bytes out, Bytes /*workspace*/) {
    std::memcpy(out.data(), &weights[box[along].first], out.size());
  };
  return {expression::source_node(
              {shape, ElementType::f64, Shape(shape.size(), 1), [](int64_t) { return kPageBytes; }, read}),
          {std::vector<labels::AxisLabel>(shape.size())},
          true};
}

Labelled with_units_of(Labelled result, const Labelled& origin) {
  if (const std::string units = origin.notes.attributes.text("units"); !units.empty())
    result.notes.attributes.texts["units"] = units;
  return result;
}

}  // namespace

Labelled literal(double value) { return {expression::constant_node(value), {}, true}; }

Labelled combine(expression::Operator op, const std::vector<Labelled>& operands) {
  const Shape shape = broadcast_shape(operands);
  std::vector<Labelled> spread;
  auto nodes =
      collect(operands, [&](const Labelled& operand) { return spread.emplace_back(broadcast(operand, shape)).node; });
  const ElementType type =
      op >= expression::Operator::isnan
          ? ElementType::u8
          : arithmetic_type({operands.begin() + (op == expression::Operator::where ? 1 : 0), operands.end()});
  Labelled result{expression::map_node(op, std::move(nodes), type),
                  {},
                  std::ranges::all_of(operands, [](const Labelled& operand) { return operand.is_literal; }),
                  op >= expression::Operator::isnan};
  for (size_t axis = 0; axis < shape.size(); ++axis) result.notes.axes.push_back(common_label(spread, axis));
  const labels::ArrayNotes* joined = nullptr;
  for (const Labelled& operand : spread) {
    if (joined) loader::require_same_file_order(*joined, operand.notes);
    if (!joined && !operand.notes.shards.empty()) joined = &operand.notes;
  }
  if (joined) result.notes.shards = joined->shards;
  for (const Labelled& operand : operands) {
    if (result.notes.columns.empty() && shape.size() == 2 && operand.shape() == shape)
      result.notes.columns = operand.notes.columns;
  }
  if (const std::string units = surviving_units(op, operands); !units.empty())
    result.notes.attributes.texts["units"] = units;
  return result;
}

Labelled subscript(const Labelled& array, std::vector<Subscript> subscripts) {
  using Kind = Subscript::Kind;
  const Shape& shape = array.shape();
  const size_t used = std::ranges::count_if(subscripts, [](const Subscript& one) { return one.kind <= Kind::slice; });
  if (used > shape.size()) refuse("there are {} indices for the shape {}; give fewer", used, format_shape(shape));
  auto gap = std::ranges::find_if(subscripts, [](const Subscript& one) { return one.kind == Kind::ellipsis; });
  subscripts.insert(gap == subscripts.end() ? gap : subscripts.erase(gap), shape.size() - used, Subscript());

  Shape corner;
  std::vector<expression::ViewAxis> axes;
  for (const Subscript& one : subscripts) {
    const size_t axis = corner.size();
    if (one.kind == Kind::ellipsis) refuse("an index may have only one '...'");
    if (one.kind == Kind::new_axis) axes.push_back({1});
    if (one.kind == Kind::slice) axes.push_back(sliced(one, axis, shape[axis], corner.emplace_back()));
    if (one.kind != Kind::index) continue;
    const int64_t index = one.start.value_or(0);
    if (index < -shape[axis] || index >= shape[axis])
      refuse("the index {} is outside axis {}; give one from 0 to {}", index, axis, shape[axis] - 1);
    corner.push_back(index < 0 ? index + shape[axis] : index);
  }
  return view_of(array, std::move(corner), axes);
}

Labelled transpose(const Labelled& array, const std::vector<size_t>& order) {
  const auto axes = collect(order, [&](size_t axis) { return expression::ViewAxis{array.shape()[axis], axis}; });
  return view_of(array, Shape(order.size()), axes);
}

Labelled matrix_product(const Labelled& a, const Labelled& b) {
  const Shape& left = a.shape();
  const Shape& right = b.shape();
  const auto is_factor = [](const Shape& shape) { return shape.size() == 1 || shape.size() == 2; };
  if (!is_factor(left) || !is_factor(right) || left.back() != right[0]) {
    refuse("the shapes {} and {} cannot be multiplied; '@' takes matrices or vectors whose inner lengths agree",
           format_shape(left), format_shape(right));
  }
  constexpr Subscript kNew{Subscript::Kind::new_axis};
  constexpr Subscript kFirst{Subscript::Kind::index, 0};
  if (left.size() == 1) return subscript(matrix_product(subscript(a, {kNew}), b), {kFirst});
  if (right.size() == 1) return subscript(matrix_product(a, subscript(b, {{}, kNew})), {{}, kFirst});
  return {expression::product_node(a.node, b.node, arithmetic_type({a, b})), {{a.notes.axes[0], b.notes.axes[1]}}};
}

std::optional<size_t> find_named_axis(const Labelled& array, const std::string& name) {
  const std::vector<labels::AxisLabel>& axes = array.notes.axes;
  const labels::Role role = labels::role_of(labels::AxisLabel{name});
  auto found = std::ranges::find_if(
      axes, [&](const labels::AxisLabel& axis) { return lower_case(axis.name) == lower_case(name); });
  if (found == axes.end() && role != labels::Role::other)
    found = std::ranges::find_if(axes, [&](const labels::AxisLabel& axis) { return labels::role_of(axis) == role; });
  return found == axes.end() ? std::nullopt : std::optional<size_t>(found - axes.begin());
}

std::vector<std::string> axis_names(const Labelled& array) {
  std::vector<std::string> names;
  for (const labels::AxisLabel& axis : array.notes.axes) {
    if (!axis.name.empty()) names.push_back(axis.name);
  }
  return names;
}

Labelled Reducer::reduce(const Labelled& array, const std::vector<bool>& reduced,
                         const expression::Statistic& statistic, bool keeps_axes) {
  using Kind = expression::Statistic::Kind;
  std::shared_ptr<expression::Reduction>& reduction = reductions_[{array.node, reduced}];
  if (!reduction) reduction = std::make_shared<expression::Reduction>(array.node, reduced);
  Labelled result{
      reduction->node(statistic, statistic.kind == Kind::count ? ElementType::f64 : arithmetic_type({array}))};
  if (!reduced.empty() && !reduced[0]) result.notes.shards = array.notes.shards;
  std::vector<Subscript> restoring;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis]) result.notes.axes.push_back(array.notes.axes[axis]);
    restoring.push_back({reduced[axis] ? Subscript::Kind::new_axis : Subscript::Kind::slice});
  }
  if (statistic.kind != Kind::count && statistic.kind != Kind::variance) result = with_units_of(result, array);
  return keeps_axes ? subscript(result, restoring) : result;
}

Labelled Reducer::area_mean(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes) {
  const Labelled weights = area_weights(array);
  const auto sum = [&](const Labelled& terms) {
    return reduce(terms, reduced, {expression::Statistic::Kind::sum, true}, keeps_axes);
  };
  const Labelled present =
      combine(expression::Operator::where, {combine(expression::Operator::isnan, {array}), literal(0), weights});
  Labelled total_weight = sum(present);
  total_weight.is_literal = true;
  return with_units_of(combine(expression::Operator::divide,
                               {sum(combine(expression::Operator::multiply, {array, weights})), total_weight}),
                       array);
}

Labelled Reducer::area_spread(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes) {
  const Labelled deviation = combine(expression::Operator::subtract, {array, area_mean(array, reduced, true)});
  return with_units_of(
      combine(expression::Operator::sqrt,
              {area_mean(combine(expression::Operator::multiply, {deviation, deviation}), reduced, keeps_axes)}),
      array);
}

}  // namespace spillway::jobs
