#include "apps/jobs/compute/functions.h"

#include <numbers>

#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

using Operands = std::vector<Labelled>;

Labelled transposed(const Arguments& arguments, Reducer& /*reducer*/) {
  const std::vector<size_t> axes = arguments.axes();
  if (axes.size() != arguments.arrays[0].shape().size()) refuse("transpose needs all the axes, in their new order");
  return transpose(arguments.arrays[0], axes);
}

Labelled truth_of(const Labelled& array) { return combine(expression::Operator::not_equal, {array, literal(0)}); }

void add_pointwise(const char* name, size_t arrays, const std::function<Labelled(const Operands&)>& make) {
  const Registered<ArrayFunction> added(
      {name,
       arrays,
       [make](const Arguments& arguments, Reducer&) { return make(arguments.arrays); },
       {},
       false,
       arrays == 2});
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
  add_pointwise("isnull", 1, [](const Operands& in) { return combine(isnan, in); });
  add_pointwise("notnull", 1, [](const Operands& in) { return invert(combine(isnan, in)); });
  add_pointwise("fillna", 2, [](const Operands& in) {
    return combine(where, {combine(isnan, {finished(in[0])}), finished(in[1]), in[0]});
  });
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

const bool has_operators = (add_operators(), true);
const Registered<ArrayFunction> transpose_function({"transpose", 1, transposed, {"axis"}});

}  // namespace

const ArrayFunction& ArrayFunction::named(const std::string& name) {
  if (const ArrayFunction* const found = Registered<ArrayFunction>::find(name)) return *found;
  const std::vector<std::string> known = Registered<ArrayFunction>::names();
  refuse("there is no function '{}'; {}the functions are {}", name, suggest(name, known),
         list_names(known, known.size()));
}

Labelled ArrayFunction::operator()(Arguments arguments, Reducer& reducer) const {
  if (arrays == kList ? arguments.arrays.empty() : arguments.arrays.size() != arrays) {
    refuse("{} takes {}, and has {}", name, arrays == kList ? "a list of arrays" : counted(arrays, "argument"),
           arguments.arrays.size());
  }
  for (const Labelled& array : arguments.arrays) finished(takes_pending ? without_pending(array) : array);
  arguments.bind(name, settings, takes_axis_names);
  return make(arguments, reducer);
}

}  // namespace spillway::jobs
