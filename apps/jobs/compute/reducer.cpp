#include "apps/jobs/compute/reducer.h"

#include <cmath>

#include "apps/jobs/compute/cell_areas.h"
#include "apps/jobs/compute/indexing.h"
#include "apps/jobs/compute/promotion.h"
#include "apps/jobs/compute/unit_rules.h"
#include "datasets/labels/matching.h"
#include "engine/core/lists.h"

namespace spillway::jobs {
namespace {

using expression::Operator;
using expression::Statistic;

ElementType type_of_statistic(Statistic::Kind kind, const Labelled& array) {
  const ElementType type = array.node->type;
  const bool is_extreme = kind == Statistic::Kind::least || kind == Statistic::Kind::greatest;
  if (!is_floating(type) && (is_extreme || (kind == Statistic::Kind::sum && size_of(type) == 8))) return type;
  return kind == Statistic::Kind::count ? ElementType::f64 : arithmetic_type({array});
}

/// In CF's words.
std::string method_of(const Statistic& statistic) {
  using enum Statistic::Kind;
  const Statistic::Kind kind = statistic.kind;
  if (kind == quantile && statistic.share == 0.5) return "median";
  const std::map<Statistic::Kind, const char*> methods{{sum, "sum"},           {mean, "mean"},
                                                       {variance, "variance"}, {spread, "standard_deviation"},
                                                       {least, "minimum"},     {greatest, "maximum"}};
  return methods.contains(kind) ? methods.at(kind) : "";
}

bool gives_places(const Statistic& statistic) {
  return statistic.kind == Statistic::Kind::place_of_least || statistic.kind == Statistic::Kind::place_of_greatest;
}

}  // namespace

Labelled as_statistic(expression::NodePtr node, const Labelled& array, const std::vector<bool>& reduced,
                      const Statistic& statistic, bool keeps_axes) {
  Labelled result{std::move(node), array.notes};
  result.is_boolean = array.is_boolean && result.node->type == ElementType::u8;
  result.is_transposed = array.is_transposed;
  result.notes.whole_type.reset();
  result.notes.columns.clear();
  if (reduced.empty() || reduced[0]) result.notes.shards.clear();
  if (const std::optional<size_t> time = array.notes.find_axis(labels::Role::time); time && reduced[*time])
    result.notes.coordinates = labels::held_still(array.notes).coordinates;
  std::vector<std::optional<size_t>> kept;
  std::string methods;
  int64_t count = 1;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || keeps_axes) kept.emplace_back(axis);
    if (!reduced[axis]) continue;
    result.notes.clear(axis);
    count *= array.shape()[axis];
    if (!array.notes.axes[axis].name.empty()) methods += array.notes.axes[axis].name + ": ";
  }
  result.notes.arrange(kept);
  derive_units(gives_places(statistic) ? Statistic{Statistic::Kind::count} : statistic, count, array, result);
  if (const std::string method = method_of(statistic); !methods.empty() && !method.empty()) {
    const std::string earlier = array.notes.attributes.text("cell_methods");
    result.notes.attributes.set_text("cell_methods", earlier + (earlier.empty() ? "" : " ") + methods + method);
  }
  return result;
}

Labelled coordinate_array(labels::Coordinate coordinate, const Shape& whole) {
  constexpr int64_t kMostKept = 1 << 20;
  const labels::Values given = coordinate.values;
  if (given.size() <= kMostKept)
    coordinate.values = labels::Values::deferred(given.shape, ElementType::f64, false,
                                                 [given] { return labels::Values::of(given.all()); });
  Shape shape(whole.size(), 1);
  for (const size_t axis : coordinate.axes) shape[axis] = whole[axis];
  const auto read = [coordinate](const Box& box, Bytes out, Bytes /*workspace*/) {
    Shape position = collect(box, &Range::first);
    for (double& value : std::span(reinterpret_cast<double*>(out.data()), out.size() / sizeof(double))) {
      value = static_cast<double>(coordinate.values[coordinate.index_at(position)]);
      for (size_t axis = box.size(); axis-- > 0;) {
        if (++position[axis] < box[axis].first + box[axis].count) break;
        position[axis] = box[axis].first;
      }
    }
  };
  Labelled array{expression::source_node(
                     {shape, ElementType::f64, Shape(shape.size(), 1), [](int64_t) { return kPageBytes; }, read}),
                 {},
                 true};
  array.notes.axes.resize(shape.size());
  return array;
}

expression::NodePtr Reducer::statistic_of(const expression::NodePtr& node, const std::vector<bool>& reduced,
                                          const Statistic& statistic, ElementType type) {
  std::shared_ptr<expression::Reduction>& reduction = reductions_[{node, reduced}];
  if (!reduction) reduction = std::make_shared<expression::Reduction>(node, reduced);
  return reduction->node(statistic, type);
}

expression::NodePtr Reducer::statistic_of_groups(const Labelled& array, size_t axis, expression::GroupsPtr groups,
                                                 const std::string& key, const Statistic& statistic) {
  const bool ranks = statistic.kind == Statistic::Kind::quantile;
  std::shared_ptr<expression::GroupStatistics>& known = groupings_[{array.node, axis, key, ranks}];
  if (!known) {
    known = ranks ? expression::ranked_groups(array.node, axis, std::move(groups))
                  : expression::folded_groups(array.node, axis, std::move(groups));
  }
  if (gives_places(statistic))
    return expression::rounded_node(known->node(statistic, ElementType::f64), ElementType::i64);
  return known->node(statistic, statistic.kind == Statistic::Kind::count ? ElementType::f64 : arithmetic_type({array}));
}

expression::NodePtr Reducer::statistic_of_series(const Labelled& array, const std::vector<bool>& reduced,
                                                 const Statistic& statistic) {
  const auto count = static_cast<size_t>(std::ranges::count(reduced, true));
  const size_t kept = reduced.size() - count;
  expression::NodePtr& flat = flattened_[{array.node, reduced}];
  if (!flat && count != 1) {
    std::vector<expression::ViewAxis> axes;
    for (const int64_t length : array.shape()) axes.push_back({length, axes.size()});
    std::stable_partition(axes.begin(), axes.end(),
                          [&](const expression::ViewAxis& axis) { return !reduced[axis.of.value()]; });
    if (count == 0) axes.push_back({1});
    flat =
        expression::flattened_node(expression::view_node(array.node, Shape(reduced.size()), axes), axes.size() - kept);
  }
  const Labelled series{count == 1 ? array.node : flat};
  const size_t axis = count == 1 ? std::ranges::find(reduced, true) - reduced.begin() : kept;
  const expression::NodePtr one =
      statistic_of_groups(series, axis, expression::one_group(series.shape()[axis]), "", statistic);
  std::vector<expression::ViewAxis> others;
  for (size_t other = 0; other < one->shape.size(); ++other) {
    if (other != axis) others.push_back({one->shape[other], other});
  }
  return expression::view_node(one, Shape(one->shape.size()), others);
}

Labelled Reducer::reduce(const Labelled& array, const std::vector<bool>& reduced, const Statistic& statistic,
                         bool keeps_axes) {
  const ElementType type =
      statistic.least_count > 0 ? arithmetic_type({array}) : type_of_statistic(statistic.kind, array);
  expression::NodePtr node = gives_places(statistic) || statistic.kind == Statistic::Kind::quantile
                                 ? statistic_of_series(array, reduced, statistic)
                                 : statistic_of(array.node, reduced, statistic, type);
  if (keeps_axes) {
    std::vector<expression::ViewAxis> axes(reduced.size(), {1});
    for (size_t axis = 0, own = 0; axis < reduced.size(); ++axis) {
      if (!reduced[axis]) axes[axis] = {array.shape()[axis], own++};
    }
    node = expression::view_node(node, Shape(node->shape.size()), axes);
  }
  return as_statistic(std::move(node), array, reduced, statistic, keeps_axes);
}

Labelled Reducer::area_mean(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes) {
  std::optional<Labelled> weights;
  for (labels::Coordinate& factor : area_factors(labels::held_still(array.notes))) {
    factor.values =
        factor.values.changed(ElementType::f64, [](labels::Number area) { return std::isnan(area) ? 0 : area; });
    const Labelled own = coordinate_array(factor, array.shape());
    weights = weights ? combine(Operator::multiply, {*weights, own}) : own;
  }
  const Labelled values = unlabelled(array);
  const auto sum = [&](const Labelled& terms) {
    return reduce(terms, reduced, {Statistic::Kind::sum, true}, keeps_axes);
  };
  Labelled total_weight =
      sum(combine(Operator::where, {combine(Operator::isnan, {values}), literal(0), weights.value()}));
  total_weight.is_literal = true;
  const Labelled mean =
      combine(Operator::divide, {sum(combine(Operator::multiply, {values, weights.value()})), total_weight});
  return as_statistic(mean.node, array, reduced, {Statistic::Kind::mean, true}, keeps_axes);
}

Labelled Reducer::area_spread(const Labelled& array, const std::vector<bool>& reduced, bool keeps_axes) {
  const Labelled deviation =
      combine(Operator::subtract, {unlabelled(array), unlabelled(area_mean(array, reduced, true))});
  const Labelled squares{combine(Operator::multiply, {deviation, deviation}).node, array.notes};
  const Labelled spread = combine(Operator::sqrt, {area_mean(squares, reduced, keeps_axes)});
  return as_statistic(spread.node, array, reduced, {Statistic::Kind::spread, true}, keeps_axes);
}

}  // namespace spillway::jobs
