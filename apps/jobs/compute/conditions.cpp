// The functions that give truth values for a list of choices, or for a whole axis.
#include <cmath>
#include <set>

#include "apps/jobs/compute/functions.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

using expression::Operator;

io::Json listed(const io::Json& setting) { return setting.is_array() ? setting : io::Json::array({setting}); }

/// JSON has no numbers that are not finite, so those come as words.
Labelled literal_in(const io::Json& value) {
  if (value.is_boolean()) return literal(value == true ? 1 : 0, true);
  if (value.is_number_unsigned()) return literal(value.get<uint64_t>(), true);
  if (value.is_number_integer()) return literal(value.get<int64_t>(), true);
  if (value.is_number()) return literal(value.get<double>());
  if (value != "nan" && value != "inf" && value != "-inf")
    refuse("isin takes a list of numbers, as in isin([12, 1, 2]), and {} is no number", io::json_text(value));
  return literal(std::stod(value.get<std::string>()));
}

Labelled equals_any(const Labelled& array, const io::Json& values) {
  constexpr size_t kMostValues = 366;  // Each is a comparison of its own.
  if (values.size() > kMostValues)
    refuse("isin has {} values; give at most {}, or compare with the ends of a range", values.size(), kMostValues);
  Labelled found = combine(Operator::equal, {array, values.empty() ? literal(NAN) : literal_in(values[0])});
  for (size_t index = 1; index < values.size(); ++index)
    found = combine(Operator::logical_or, {found, combine(Operator::equal, {array, literal_in(values[index])})});
  return found;
}

Labelled isin(const Arguments& in, Reducer& /*reducer*/) {
  return equals_any(in.arrays[0], listed(in["test_elements"]));
}

/// What `a.time.dt.season.isin(seasons)` stands for, since no array holds texts.
Labelled in_season(const Arguments& in, Reducer& reducer) {
  const std::vector<std::string> names{"DJF", "MAM", "JJA", "SON"};
  std::set<int64_t> months;
  for (const io::Json& season : listed(in["seasons"])) {
    const auto name = std::ranges::find(names, season.is_string() ? season.get<std::string>() : "");
    if (name == names.end()) refuse("{} is no season; the seasons are {}", io::json_text(season), list_names(names));
    for (const int64_t month : {11, 12, 13}) months.insert((3 * (name - names.begin()) + month) % 12 + 1);
  }
  const io::Json part = io::Json::array({text_of(in["dates"], "the name of the dates") + ".month"});
  return equals_any(ArrayFunction::named("coordinate")({in.arrays, part}, reducer), months);
}

Labelled any_or_all(bool needs_all, const Arguments& given, Reducer& reducer) {
  const std::shared_ptr<const Pending> pending = given.arrays[0].pending;
  if (pending && pending->name() != "groupby" && pending->name() != "resample")
    refuse("any and all cannot follow {}; take a sum or a mean of the condition", pending->name());
  Arguments in = given;
  in.arrays[0] = combine(Operator::not_equal, {without_pending(given.arrays[0]), literal(0, true)});
  in.arrays[0].pending = pending;
  const Labelled extreme = ArrayFunction::named(needs_all ? "min" : "max")(in, reducer);
  // The extremes of groups are floats, and NaN for a period without data.
  return pending ? combine(needs_all ? Operator::not_equal : Operator::less, {literal(0), extreme}) : extreme;
}

const Registered<ArrayFunction> isin_function({"isin", 1, isin, {"test_elements"}});
const Registered<ArrayFunction> in_season_function({"in_season", 1, in_season, {"dates", "seasons"}});
const Registered<ArrayFunction> any_function(
    {"any", 1, std::bind_front(any_or_all, false), {"axis", "keepdims"}, false, true});
const Registered<ArrayFunction> all_function(
    {"all", 1, std::bind_front(any_or_all, true), {"axis", "keepdims"}, false, true});

}  // namespace
}  // namespace spillway::jobs
