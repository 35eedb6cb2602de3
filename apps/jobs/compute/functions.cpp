#include "apps/jobs/compute/functions.h"

#include <numbers>
#include <numeric>

#include "apps/jobs/compute/cell_areas.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using Operands = std::vector<Labelled>;

std::vector<size_t> find_axes(const Labelled& array, const std::vector<AxisWord>& words) {
  const int64_t rank = std::ssize(array.shape());
  std::vector<size_t> axes;
  for (const AxisWord& word : words) {
    if (const auto* number = std::get_if<int64_t>(&word)) {
      if (*number < -rank || *number >= rank)
        refuse("the shape {} has no axis {}; they count from 0", format_shape(array.shape()), *number);
      axes.push_back((*number + rank) % rank);
    } else if (const std::optional<size_t> axis = array.notes.find_axis(std::get<std::string>(word))) {
      axes.push_back(*axis);
    } else {
      const std::vector<std::string> names = array.notes.axis_names();
      refuse("the array has no axis '{}'; {}{}", std::get<std::string>(word),
             suggest(std::get<std::string>(word), names),
             names.empty() ? "its axes have only numbers, from 0; to compare two arrays, use minimum or maximum"
                           : "it has " + list_names(names));
    }
    if (std::count(axes.begin(), axes.end(), axes.back()) > 1) refuse("an axis is named twice; name each once");
  }
  return axes;
}

/// All of them in reverse, unless the arguments name some.
std::vector<size_t> chosen_axes(const Arguments& arguments) {
  if (arguments.axes) return find_axes(arguments.arrays[0], *arguments.axes);
  std::vector<size_t> axes(arguments.arrays[0].shape().size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

std::vector<bool> reduced_axes(const Arguments& arguments, bool over_area = false) {
  std::vector<bool> reduced(arguments.arrays[0].shape().size());
  for (const size_t axis :
       over_area && !arguments.axes ? horizontal_axes(arguments.arrays[0].notes) : chosen_axes(arguments))
    reduced[axis] = true;
  return reduced;
}

Labelled transposed(const Arguments& arguments, Reducer& /*reducer*/) {
  const std::vector<size_t> axes = chosen_axes(arguments);
  if (axes.size() != arguments.arrays[0].shape().size()) refuse("transpose needs all the axes, in their new order");
  return transpose(arguments.arrays[0], axes);
}

Labelled truth_of(const Labelled& array) { return combine(expression::Operator::not_equal, {array, literal(0)}); }

void add_pointwise(const char* name, size_t arrays, const std::function<Labelled(const Operands&)>& make) {
  const Registered<ArrayFunction> added(
      {name, arrays, [make](const Arguments& arguments, Reducer&) { return make(arguments.arrays); }});
}

void add_operators() {
  using enum expression::Operator;
  const auto add_all = [](size_t arrays,
                          std::initializer_list<std::pair<const char*, expression::Operator>> operators) {
    for (const auto& [name, op] : operators) add_pointwise(name, arrays, std::bind_front(combine, op));
  };
  add_all(1, {{"abs", abs},   {"sqrt", sqrt},     {"exp", exp},        {"expm1", expm1},       {"log", log},
              {"log2", log2}, {"log10", log10},   {"log1p", log1p},    {"sin", sin},           {"cos", cos},
              {"tan", tan},   {"arcsin", arcsin}, {"arccos", arccos},  {"arctan", arctan},     {"sinh", sinh},
              {"cosh", cosh}, {"tanh", tanh},     {"floor", floor},    {"ceil", ceil},         {"round", round},
              {"sign", sign}, {"isnan", isnan},   {"isinf", isinf},    {"isfinite", isfinite}, {"absolute", abs},
              {"fabs", abs},  {"rint", round},    {"negative", negate}});
  add_all(2, {{"power", power},           {"arctan2", arctan2},
              {"hypot", hypot},           {"minimum", minimum},
              {"maximum", maximum},       {"add", add},
              {"subtract", subtract},     {"multiply", multiply},
              {"divide", divide},         {"floor_divide", floor_divide},
              {"remainder", remainder},   {"less", less},
              {"less_equal", less_equal}, {"equal", equal},
              {"not_equal", not_equal},   {"bitwise_and", bitwise_and},
              {"bitwise_or", bitwise_or}, {"bitwise_xor", bitwise_xor},
              {"left_shift", left_shift}, {"right_shift", right_shift}});
  add_all(3, {{"where", where}});
  for (const auto& [name, op] : {std::pair("greater", less), {"greater_equal", less_equal}})
    add_pointwise(name, 2, [op = op](const Operands& in) { return combine(op, {in[1], in[0]}); });
  for (const auto& [name, op] :
       {std::pair("logical_and", logical_and), {"logical_or", logical_or}, {"logical_xor", logical_xor}})
    add_pointwise(name, 2, [op = op](const Operands& in) { return combine(op, {truth_of(in[0]), truth_of(in[1])}); });
  constexpr double kDegree = std::numbers::pi / 180;
  for (const auto& [name, factor] : {std::pair("deg2rad", kDegree),
                                     {"radians", kDegree},
                                     {"rad2deg", 180 / std::numbers::pi},
                                     {"degrees", 180 / std::numbers::pi}})
    add_pointwise(name, 1, [factor = factor](const Operands& in) {
      return combine(multiply, {in[0], literal(factor)});
    });
  add_pointwise("logical_not", 1, [](const Operands& in) { return combine(equal, {in[0], literal(0)}); });
  add_pointwise("invert", 1, [](const Operands& in) { return invert(in[0]); });
  add_pointwise("unlabelled", 1, [](const Operands& in) { return unlabelled(in[0]); });
  add_pointwise("positive", 1, [](const Operands& in) { return in[0]; });
  add_pointwise("reciprocal", 1, [](const Operands& in) { return combine(divide, {literal(1), in[0]}); });
  add_pointwise("square", 1, [](const Operands& in) { return combine(multiply, {in[0], in[0]}); });
  add_pointwise("clip", 3, [](const Operands& in) {
    return combine(minimum, {combine(maximum, {in[0], in[1]}), in[2]});
  });
  add_pointwise("matmul", 2, [](const Operands& in) { return matrix_product(in[0], in[1]); });
}

void add_reductions() {
  const auto add = [](const std::string& name, std::function<Labelled(const Arguments&, Reducer&)> make) {
    const Registered<ArrayFunction> added({name, 1, std::move(make), true});
  };
  const auto statistic = [](expression::Statistic::Kind kind, bool skips_nan) {
    return [=](const Arguments& in, Reducer& reducer) {
      return reducer.reduce(in.arrays[0], reduced_axes(in), {kind, skips_nan, in.lost_degrees}, in.keeps_axes);
    };
  };
  using Of = expression::Statistic::Kind;
  for (const auto& [name, kind] : {std::pair("sum", Of::sum),
                                   {"mean", Of::mean},
                                   {"var", Of::variance},
                                   {"std", Of::spread},
                                   {"min", Of::least},
                                   {"max", Of::greatest}}) {
    add(name, statistic(kind, false));
    add(std::string("nan") + name, statistic(kind, true));
  }
  add("count", statistic(Of::count, true));
  for (const auto& [name, by_area] : {std::pair("areamean", &Reducer::area_mean), {"areastd", &Reducer::area_spread}}) {
    add(name, [by_area = by_area](const Arguments& in, Reducer& reducer) {
      return (reducer.*by_area)(in.arrays[0], reduced_axes(in, true), in.keeps_axes);
    });
  }
  add("transpose", transposed);
}

const bool has_functions = (add_operators(), add_reductions(), true);

}  // namespace

const ArrayFunction& ArrayFunction::named(const std::string& name) {
  if (const ArrayFunction* const found = Registered<ArrayFunction>::find(name)) return *found;
  const std::vector<std::string> known = Registered<ArrayFunction>::names();
  refuse("there is no function '{}'; {}the functions are {}", name, suggest(name, known),
         list_names(known, known.size()));
}

Labelled ArrayFunction::operator()(const Arguments& arguments, Reducer& reducer) const {
  if (arguments.arrays.size() != arrays)
    refuse("{} takes {} argument{}, and has {}", name, arrays, arrays == 1 ? "" : "s", arguments.arrays.size());
  if (arguments.lost_degrees != 0 && (name == "areastd" || !(name.ends_with("std") || name.ends_with("var"))))
    refuse("ddof is for std and var; leave it out");
  return make(arguments, reducer);
}

}  // namespace spillway::jobs
