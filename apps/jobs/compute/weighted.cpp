// Statistics that are made of weighted sums: `weighted`, and the line of least squares.
#include <cmath>

#include "apps/jobs/compute/alignment.h"
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/joining.h"
#include "datasets/labels/units.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Operator;
using expression::Statistic;

Labelled times(const Labelled& a, const Labelled& b) { return combine(Operator::multiply, {a, b}); }
Labelled over(const Labelled& a, const Labelled& b) { return combine(Operator::divide, {a, b}); }
Labelled minus(const Labelled& a, const Labelled& b) { return combine(Operator::subtract, {a, b}); }

/// `terms` where `values` are present, and elsewhere NaN.
Labelled beside(const Labelled& values, const Labelled& terms) {
  return combine(Operator::where, {combine(Operator::isnan, {values}), literal(NAN), terms});
}

class Weighted final : public Pending {
 public:
  /// They have the array's shape, and no labels.
  explicit Weighted(Labelled weights) : weights_(std::move(weights)) {}

  std::string name() const override { return "weighted"; }

  Labelled reduce(const Labelled& array, const std::vector<bool>& named, const Statistic& statistic,
                  Reducer& reducer) const override {
    using enum Statistic::Kind;
    const std::vector<bool> reduced = named.empty() ? std::vector(array.shape().size(), true) : named;
    const Statistic::Kind kind = statistic.kind;
    if ((kind != sum && kind != mean && kind != variance && kind != spread) || statistic.lost_degrees != 0)
      refuse("weighted has sum, mean, var and std, without ddof; leave it out for other reductions");
    const Labelled values = unlabelled(array);
    const auto total = [&](const Labelled& terms, bool keeps_axes) {
      return reducer.reduce(terms, reduced, {sum, statistic.skips_nan}, keeps_axes);
    };
    const Labelled present_weights = beside(values, weights_);
    const auto mean_of = [&](const Labelled& terms, bool keeps_axes) {
      Labelled weight = total(present_weights, keeps_axes);
      weight.is_literal = true;
      return over(total(times(terms, weights_), keeps_axes),
                  combine(Operator::where, {combine(Operator::equal, {weight, literal(0)}), literal(NAN), weight}));
    };
    Labelled result = kind == sum ? total(times(values, weights_), false) : mean_of(values, kind != mean);
    if (kind == variance || kind == spread) {
      const Labelled deviation = minus(values, result);
      result = mean_of(times(deviation, deviation), false);
    }
    if (kind == spread) result = combine(Operator::sqrt, {result});
    result = as_statistic(result.node, array, reduced, statistic, false);
    if (kind == sum) result.notes.attributes.erase({"units", "standard_name"});  // The weights may have changed them.
    return result;
  }

 private:
  Labelled weights_;
};

Labelled weighted(const Arguments& in, Reducer& /*reducer*/) {
  std::vector<Labelled> operands = in.arrays;
  const labels::ArrayNotes shared = align(operands);
  Labelled array = operands[0];
  array.notes.axes = shared.axes;
  array.notes.coordinates = shared.coordinates;
  Labelled weights = unlabelled(operands[1]);
  weights.is_literal = true;
  array.pending = std::make_shared<Weighted>(weights);
  return array;
}

/// The line of least squares along an axis, whose places are counted from their middle so that little cancels.
struct Line {
  /// Dates count in units of `seconds` since 1970. Without an `index` the places are numbered.
  Line(const Labelled& array, size_t axis, const labels::Coordinate* index, bool skips_nan, double seconds,
       Reducer& reducer)
      : reduced(array.shape().size()) {
    reduced[axis] = true;
    const int64_t length = array.shape()[axis];
    if (index) index->require_decodable();
    if (index && index->values.is_text()) refuse("'{}' holds texts, along which there is no slope", index->name);
    labels::Values places =
        index ? index->values : labels::Values({length}, ElementType::f64, [](int64_t place) { return place; });
    if (const std::optional<labels::TimeScale> scale = index ? index->time_scale() : std::nullopt)
      places = places.changed(ElementType::f64, [=](labels::Number value) { return scale->seconds(value) / seconds; });
    middle = (places[0] + places[length - 1]) / 2;
    const Labelled x = coordinate_array(
        {"",
         {axis},
         places.changed(ElementType::f64, [shift = middle](labels::Number place) { return place - shift; })},
        array.shape());

    const Labelled y = unlabelled(array);
    const auto mean = [&](const Labelled& terms) {
      return reducer.reduce(terms, reduced, {Statistic::Kind::mean, skips_nan}, false);
    };
    const Labelled present = beside(y, x);
    const Labelled mean_x = mean(present);
    const Labelled mean_y = mean(y);
    const Labelled variance = reducer.reduce(present, reduced, {Statistic::Kind::variance, skips_nan}, false);
    slope = over(minus(mean(times(x, y)), times(mean_x, mean_y)), variance);
    slope = combine(Operator::where, {combine(Operator::less, {literal(0), variance}), slope, literal(NAN)});
    intercept = minus(mean_y, times(slope, combine(Operator::add, {mean_x, literal(middle)})));
  }

  Labelled labelled(const Labelled& part, const Labelled& array) const {
    Labelled result = as_statistic(part.node, array, reduced, {Statistic::Kind::count}, false);
    result.notes.attributes = {};
    result.quantity = {"", NAN};
    return result;
  }

  std::vector<bool> reduced;
  labels::Number middle;
  Labelled slope;
  Labelled intercept;
};

const labels::Coordinate* index_along(const Arguments& in, size_t axis) {
  return find_index(in.arrays[0], in["axis"].is_string() ? in["axis"] : io::Json(axis));
}

/// xarray's slopes are for each nanosecond.
Labelled polyfit(const Arguments& in, Reducer& reducer) {
  if (in["deg"] != 1) refuse("polyfit fits a straight line; give the degree 1");
  const Labelled& array = in.arrays[0];
  const Line line(array, in.axis(), index_along(in, in.axis()), in.flag("skipna", true), 1e-9, reducer);
  Labelled result =
      stack_on_new_axis({line.labelled(line.slope, array), line.labelled(line.intercept, array)}, "degree", 0);
  result.notes.coordinates.push_back({"degree", {0}, whole_values({1, 0})});
  return result;
}

double days_in_year(labels::Calendar calendar) {
  using enum labels::Calendar;
  return labels::is_real(calendar) ? 365.25 : (calendar == no_leap ? 365 : (calendar == all_leap ? 366 : 360));
}

Labelled trend(bool skips_nan, const Arguments& in, Reducer& reducer) {
  const Labelled& array = in.arrays[0];
  const std::optional<size_t> time = in["axis"].is_null() ? array.notes.find_axis(labels::Role::time) : std::nullopt;
  const size_t axis = time ? *time : in.axis();
  const labels::Coordinate* const index = index_along(in, axis);
  const std::optional<labels::TimeScale> scale = index ? index->time_scale() : std::nullopt;
  const Line line(array, axis, index, in.flag("skipna", skips_nan), scale ? days_in_year(scale->calendar()) * 86400 : 1,
                  reducer);
  Labelled result = line.labelled(line.slope, array);
  const std::string step = scale ? "year" : (index ? index->units() : "");
  if (!array.units().empty() && !step.empty())
    result.notes.attributes.set_text("units", labels::product_of_units(array.units(), 1, step, -1));
  return result;
}

const Registered<ArrayFunction> weighted_function({"weighted", 2, weighted});
const Registered<ArrayFunction> polyfit_function({"polyfit", 1, polyfit, {"axis", "deg", "skipna"}});
const Registered<ArrayFunction> trend_function({"trend", 1, std::bind_front(trend, false), {"axis", "skipna"}});
const Registered<ArrayFunction> nantrend_function({"nantrend", 1, std::bind_front(trend, true), {"axis", "skipna"}});

}  // namespace
}  // namespace spillway::jobs
