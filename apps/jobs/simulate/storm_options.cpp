#include "apps/jobs/simulate/storm_options.h"

#include <fmt/ranges.h>

#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using BubbleWish = models::CaseSettings::BubbleWish;

constexpr Bounds kPlace{"within 100000 km of 0", -1e8, 1e8};
constexpr Bounds kHeight{"from 0 to 100 km", 0, 1e5};
constexpr Bounds kSize{"from 1 m to 100000 km", 1, 1e8};
constexpr size_t kMostBubbles = 1000;

/// In 168x168x20km, the last unit serves all.
std::vector<double> parse_lengths(const std::vector<std::string>& parts, Bounds bounds) {
  const auto has_unit = [](const std::string& part) { return lower_case(part).ends_with('m'); };
  const bool shares_km = std::ranges::count_if(parts, has_unit) == 1 && lower_case(parts.back()).ends_with("km");
  return collect(parts, [&](const std::string& part) {
    return parse_length(shares_km && !has_unit(part) ? part + "km" : part, bounds);
  });
}

std::vector<double> parse_domain(const std::string& text) {
  std::string plain = lower_case(text);
  std::ranges::replace(plain, ',', 'x');
  const std::vector<double> lengths = parse_lengths(split_list(plain, 'x'), kSize);
  if (lengths.size() < 2 || lengths.size() > 3) refuse("give two or three lengths, as in 168x168x20km or 20x10km");
  if (lengths.back() < 100) refuse("that is only {:g} m high; end it in km, as in 168x168x20km", lengths.back());
  return lengths;
}

BubbleWish parse_bubble(const std::string& text) {
  const std::vector<std::string> keys{"x", "y", "z", "radius", "vertical-radius", "warming"};
  BubbleWish wish;
  const std::array targets{wish.centre.data(), &wish.centre[1],       &wish.centre[2],
                           &wish.radius,       &wish.vertical_radius, &wish.warming};
  for (const std::string& part : split_list(text)) {
    const std::vector<std::string> sides = split_list(part, '=');
    if (sides.size() != 2)
      refuse("'{}' will not do; write a bubble like x=60km,radius=5km,warming=2, or give none", part);
    const size_t key = parse_choice(sides[0], keys);
    if (*targets[key]) refuse("{} is given twice; give the option again for each bubble", keys[key]);
    const std::string number = sides[1].substr(0, sides[1].find_last_not_of(" Kk") + 1);
    *targets[key] = targets[key] == &wish.warming ? parse_real(number, {"from -30 to 30 K", -30, 30})
                                                  : parse_length(sides[1], key < wish.centre.size() ? kPlace : kSize);
  }
  return wish;
}

void add_bubble(std::optional<std::vector<BubbleWish>>& bubbles, const std::string& text) {
  const bool is_none = lower_case(text) == "none";
  if (bubbles && (is_none || bubbles->empty())) refuse("none contradicts another bubble; give one or the other");
  if (text.empty()) refuse("the value is empty; give one, or leave the option out");
  std::vector<BubbleWish>& list = bubbles ? *bubbles : bubbles.emplace();
  if (list.size() == kMostBubbles) refuse("a run takes at most {} bubbles; put more into ``init``", kMostBubbles);
  if (!is_none) list.push_back(parse_bubble(text));
}

std::array<double, 2> parse_layer(const std::string& text) {
  const std::vector<double> heights = parse_lengths(split_list(text, ':'), kHeight);
  if (heights.size() != 2 || heights[0] >= heights[1])
    refuse("'{}' will not do; give the bottom and the top of a layer, as in 0:1km or 500m:2km", text);
  return {heights[0], heights[1]};
}

}  // namespace

double parse_length(const std::string& text, Bounds bounds) {
  const std::string lower = lower_case(text);
  const bool is_km = lower.ends_with("km");
  const std::string number = lower.substr(0, lower.size() - (is_km ? 2 : lower.ends_with('m') ? 1 : 0));
  try {
    const double metres =
        parse_real(number.substr(0, number.find_last_not_of(' ') + 1), kAnyNumber) * (is_km ? 1000 : 1);
    if (metres >= bounds.least && metres <= bounds.most) return metres;
  } catch (const InputError&) {
    refuse("'{}' is not a length; write it like 1.5km or 500m", text);
  }
  refuse("'{}' will not do; give a length that is {}", text, bounds.description);
}

void declare_storm_options(OptionTable& table, models::CaseSettings& settings) {
  table.begin_group("Moist air");
  table.add("domain", "SIZE", "Its lengths, as in 168x168x20km or 20x10km (default: the case's)",
            [&](const std::string& text) { settings.domain = parse_domain(text); });
  table.text("sounding", "FILE", settings.sounding, "An input_sounding of WRF or CM1 (default: the case's)");
  table
      .add("bubble", "KEY=VALUE,...",
           "Any of x, y, z, radius, vertical-radius and warming for one bubble, or none (default: the case's)",
           [&](const std::string& text) { add_bubble(settings.bubbles, text); })
      .may_recur = true;
  table
      .add("tracer", "BOTTOM:TOP", "A passive tracer that starts as 1 in this layer, such as 0:1km",
           [&](const std::string& text) { settings.tracers.push_back(parse_layer(text)); })
      .may_recur = true;
  table.choice<models::storm::Closure>("closure", settings.closure, models::storm::closure_names(),
                                       "For eddies smaller than a cell (default: constant, which is ``viscosity``)");
  table.choice<bool>("microphysics", settings.rains, models::storm::microphysics_names(),
                     "Cloud alone, or rain too (default: cloud for moist-bubble, otherwise kessler)");
  table.real("coriolis", settings.coriolis, models::storm::kCoriolisBounds,
             "The Coriolis parameter in 1/s, such as 1e-4 (default: 0)");
  table.add("sponge", "DEPTH", "Of the layer at the top that absorbs waves (default: 5km for supercell, otherwise 0)",
            [&](const std::string& text) { settings.sponge = parse_length(text, kHeight); });
}

void identify_storm(RunIdentity& identity, const models::CaseSettings& settings) {
  const auto add_list = [&](const char* option, const auto& items, const char* between) {
    identity.add(mention(option), items.empty() ? "none" : fmt::to_string(fmt::join(items, between)));
  };
  const auto describe_bubble = [](const BubbleWish& wish) {
    const std::array parts{wish.centre[0], wish.centre[1],       wish.centre[2],
                           wish.radius,    wish.vertical_radius, wish.warming};
    const auto show = [](std::optional<double> part) { return part ? fmt::to_string(*part) : "usual"; };
    return fmt::to_string(fmt::join(collect(parts, show), ","));
  };
  if (!settings.domain.empty()) add_list("domain", settings.domain, "x");
  if (settings.bubbles) add_list("bubble", collect(*settings.bubbles, describe_bubble), " and ");
  if (!settings.tracers.empty()) {
    const auto describe_layer = [](const auto& layer) { return fmt::format("{}:{}", layer[0], layer[1]); };
    add_list("tracer", collect(settings.tracers, describe_layer), " and ");
  }
  if (!settings.sounding.empty()) identity.add_files("``sounding``", {settings.sounding});
  identity.add("``coriolis``", settings.coriolis);
  identity.add("``sponge``", settings.sponge);
}

}  // namespace spillway::jobs
