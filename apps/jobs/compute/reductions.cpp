// The functions that reduce an array, or its groups.
#include "apps/jobs/compute/cell_areas.h"
#include "apps/jobs/compute/functions.h"
#include "apps/jobs/compute/joining.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Statistic;

Labelled apply_statistic(const Arguments& in, Statistic statistic, Reducer& reducer) {
  const Labelled& array = in.arrays[0];
  const Statistic::Kind kind = statistic.kind;
  statistic.skips_nan = in.flag("skipna", statistic.skips_nan);
  statistic.lost_degrees = in.number("ddof", 0);
  statistic.least_count = in.number("min_count", 0);
  if (statistic.lost_degrees != 0 && kind != Statistic::Kind::variance && kind != Statistic::Kind::spread)
    refuse("ddof is for std and var; leave it out");
  if (!array.pending) return reducer.reduce(finished(array), in.reduced_axes(), statistic, in.flag("keepdims"));
  if (in.flag("keepdims")) refuse("keepdims has no meaning after {}; leave it out", array.pending->name());
  if (kind == Statistic::Kind::place_of_least || kind == Statistic::Kind::place_of_greatest)
    refuse("argmin and argmax cannot follow {}; take them of a selection", array.pending->name());
  return array.pending->reduce(without_pending(array), in["axis"].is_null() ? std::vector<bool>() : in.reduced_axes(),
                               statistic, reducer);
}

/// A list of shares makes a new axis, which as in xarray comes first, but last after a grouping.
Labelled quantiles(bool skips_nan, double whole, const Arguments& in, Reducer& reducer) {
  constexpr size_t kMostShares = 1001;
  in.choice("method", {"linear"});
  const io::Json shares = in["q"].is_array() ? in["q"] : io::Json::array({in["q"]});
  if (shares.empty() || shares.size() > kMostShares)
    refuse("q has {} numbers; give 1 to {}", shares.size(), kMostShares);
  const auto each = collect(shares, [&](const io::Json& q) {
    const double share = q.is_number() ? q.get<double>() / whole : NAN;
    if (!(share >= 0 && share <= 1)) refuse("q is a number from 0 to {}, and not {}", whole, io::json_text(q));
    Labelled one =
        apply_statistic(in, {.kind = Statistic::Kind::quantile, .skips_nan = skips_nan, .share = share}, reducer);
    labels::Values value = labels::Values::of({share});
    value.shape.clear();
    std::erase_if(one.notes.coordinates, [](const labels::Coordinate& old) { return old.name == "quantile"; });
    one.notes.coordinates.push_back({"quantile", {}, value});
    return one;
  });
  if (!in["q"].is_array()) return each[0];
  const bool comes_last = in.arrays[0].pending && in.arrays[0].pending->name() != "weighted";
  return stack_on_new_axis(each, "quantile", comes_last ? each[0].shape().size() : 0);
}

std::vector<bool> area_axes(const Arguments& in) {
  if (!in["axis"].is_null()) return in.reduced_axes();
  std::vector<bool> reduced(in.arrays[0].shape().size());
  for (const size_t axis : horizontal_axes(in.arrays[0].notes)) reduced[axis] = true;
  return reduced;
}

void add_reductions() {
  const std::vector<std::string> usual{"axis", "keepdims", "ddof", "skipna", "min_count"};
  const auto add = [](const std::string& name, std::function<Labelled(const Arguments&, Reducer&)> make,
                      std::vector<std::string> settings) {
    const Registered<ArrayFunction> added({name, 1, std::move(make), std::move(settings), false, true});
  };
  const auto statistic = [](Statistic::Kind kind, bool skips_nan) {
    return [=](const Arguments& in, Reducer& reducer) { return apply_statistic(in, {kind, skips_nan}, reducer); };
  };
  using Of = Statistic::Kind;
  for (const bool skips_nan : {false, true}) {
    const std::string prefix = skips_nan ? "nan" : "";
    for (const auto& [name, kind] : {std::pair("sum", Of::sum),
                                     {"mean", Of::mean},
                                     {"var", Of::variance},
                                     {"std", Of::spread},
                                     {"min", Of::least},
                                     {"max", Of::greatest},
                                     {"argmin", Of::place_of_least},
                                     {"argmax", Of::place_of_greatest},
                                     {"median", Of::quantile}})
      add(prefix + name, statistic(kind, skips_nan), usual);
    for (const auto& [name, whole] : {std::pair("quantile", 1), {"percentile", 100}})
      add(prefix + name, std::bind_front(quantiles, skips_nan, whole), {"q", "axis", "keepdims", "skipna", "method"});
  }
  add("count", statistic(Of::count, true), {"axis", "keepdims", "ddof"});
  for (const auto& [name, by_area] : {std::pair("areamean", &Reducer::area_mean), {"areastd", &Reducer::area_spread}}) {
    const auto make = [by_area = by_area](const Arguments& in, Reducer& reducer) {
      if (in.number("ddof", 0) != 0) refuse("ddof is for std and var; leave it out");
      return (reducer.*by_area)(finished(in.arrays[0]), area_axes(in), in.flag("keepdims"));
    };
    add(name, make, {"axis", "keepdims", "ddof"});
  }
}

const bool has_reductions = (add_reductions(), true);

}  // namespace
}  // namespace spillway::jobs
