#include "apps/models/weather/sphere/forecast.h"

#include <algorithm>
#include <cmath>

#include "apps/models/weather/sphere/cases.h"
#include "apps/models/weather/sphere/geostrophy.h"
#include "datasets/labels/lookup.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"

namespace spillway::models::sphere {
namespace {

bool is_simultaneous(const Snapshot& wind, const Snapshot& height) {
  const ValidTimes& ours = height.field->times;
  const ValidTimes& theirs = wind.field->times;
  if (wind.date && height.date) {
    require_same_calendar(height, wind);
    // Two forecasts may be valid at the same time.
    return std::abs(*wind.date - *height.date) < 1 && !(std::abs(theirs.lead(wind.time) - ours.lead(height.time)) >= 1);
  }
  if (!ours.is_stated() || !theirs.is_stated()) return ours.size() == theirs.size() && wind.time == height.time;
  return ours.coordinate().units() == theirs.coordinate().units() && wind.stored_time() == height.stored_time();
}

/// One in the file of the heights is the likeliest to belong to them.
std::optional<Snapshot> find_wind(const Analysis& analysis, Element element, const Snapshot& height) {
  std::vector<Snapshot> all = analysis.snapshots(element);
  if (all.empty()) return std::nullopt;
  std::stable_partition(all.begin(), all.end(),
                        [&](const Snapshot& wind) { return wind.field->path == height.field->path; });
  for (const Snapshot& wind : all) {
    if (is_simultaneous(wind, height)) return wind;
  }
  refuse("{} has no wind for {}; choose a ``time`` that all files have, or leave the winds out", all[0].label(),
         height.when());
}

Snapshot pick_height(const Analysis& analysis, const std::string& time) {
  const std::vector<Snapshot> heights = analysis.snapshots(Element::height);
  if (time.empty()) return heights[0];
  const labels::Coordinate& first = heights[0].field->times.coordinate();
  const bool is_one_series = std::ranges::all_of(
      heights, [&](const Snapshot& height) { return height.field->times.coordinate().units() == first.units(); });
  labels::Coordinate times{"time", {0}, labels::Values::of(collect(heights, &Snapshot::stored_time)), first.attributes};
  times.values.type = first.values.type;
  if (!is_one_series && heights[0].date) {
    times.values =
        labels::Values::of(collect(heights, [](const Snapshot& height) { return height.date.value_or(NAN); }));
    times.attributes.set_text("units", kUnixSeconds);
    if (labels::is_real(heights[0].calendar())) times.attributes.set_text("calendar", "proleptic_gregorian");
  }
  return heights[labels::pick_time(times, time, heights[0].label())];
}

/// Frames are dated on the Gregorian calendar, so a date of a climate model's calendar is taken as it is written.
std::optional<double> origin_of(const Snapshot& height) {
  if (!height.date || labels::is_real(height.calendar())) return height.date;
  return labels::seconds_of(labels::civil_time_of(*height.date, height.calendar()));
}

std::string describe_heights(const Snapshot& height) {
  const labels::Coordinate& times = height.field->times.coordinate();
  std::string text = fmt::format("heights from {}{}, {}", height.label(),
                                 height.field->level.kind == Level::Kind::unstated ? ", which states no level" : "",
                                 height.date ? height.when() : "undated");
  if (!height.date && labels::counts_dates(times.attributes))
    text += fmt::format(", since no date can be decoded from '{}' on its calendar", times.units());
  if (height.date && !labels::is_real(height.calendar())) {
    text += fmt::format(" on the calendar '{}', and the frames are {}", times.attributes.text("calendar"),
                        origin_of(height) ? "dated from that day on the Gregorian one" : "undated");
  }
  return text;
}

std::string describe_geostrophy(const Analysis& analysis) {
  const std::vector<std::string> others = analysis.passed_over();
  return "geostrophic winds, since the files have none" +
         (others.empty() ? "" : " that are known to lie on the level, only " + list_names(others));
}

/// A run that goes on from Spillway's own frames has the same mountain, axis of rotation and viscosity.
void keep_physics(Setup& setup, const Snapshot& height) {
  const auto& groups = height.field->array->notes.groups;
  const auto root = groups.find("");
  if (root == groups.end() || root->second.text("source") != "Spillway") return;
  const labels::Attributes& file = root->second;
  setup.tilt = file.number("tilt").value_or(0) * kDegree;
  setup.viscosity = file.number("viscosity").value_or(0);
  if (!std::isfinite(setup.tilt) || !std::isfinite(setup.viscosity) || setup.viscosity < 0)
    refuse("{} has an impossible tilt or viscosity; mend that attribute", height.field->path);
  if (Setup earlier = mountain(); file.text("title") == earlier.title) {
    setup.title = std::move(earlier.title);
    setup.terrain = std::move(earlier.terrain);
  }
}

}  // namespace

ForecastStart start_forecast(const Analysis& analysis, const std::string& time, int64_t latitudes,
                             memory::Budget& ram) {
  const Snapshot first = pick_height(analysis, time);
  const auto height = std::make_shared<const GlobalField>(analysis.read(first));
  const auto [lowest, highest] = std::ranges::minmax_element(height->values());
  if (*lowest < 0.1 * *highest) {
    refuse(
        "{} runs from {:.0f} to {:.0f} m, which is no depth for a layer of air; give heights of a ``level`` "
        "well above the ground, such as 500",
        first.label(), *lowest, *highest);
  }

  const std::optional<Snapshot> u = find_wind(analysis, Element::eastward, first);
  const std::optional<Snapshot> v = find_wind(analysis, Element::northward, first);
  if (u.has_value() != v.has_value()) {
    refuse("{} is only one component of the wind; add a file with the other, or leave this one out",
           (u ? *u : v.value()).label());
  }
  const Winds winds =
      u && v ? Winds{std::make_shared<GlobalField>(analysis.read(*u)), std::make_shared<GlobalField>(analysis.read(*v))}
             : geostrophic_winds(*height, ram);
  GlobalField::close_poles(*winds[0], *winds[1]);

  const auto regridded =
      [cell_height = 180 * kDegree / static_cast<double>(latitudes)](const std::shared_ptr<const GlobalField>& field) {
        return [=](double latitude, double first_longitude, std::span<double> out) {
          field->regrid(latitude, first_longitude, cell_height, out);
        };
      };
  Setup setup{.title = "Shallow-water forecast",
              .surface = regridded(height),
              .eastward = regridded(winds[0]),
              .northward = regridded(winds[1]),
              .mean_level = std::round((*lowest + *highest) / 2),
              .greatest_depth = *highest,
              .duration = 86400,
              .origin = origin_of(first)};
  keep_physics(setup, first);
  for (const auto& wind : winds) {
    for (const double speed : wind->values()) setup.first_speed = std::max(setup.first_speed, std::abs(speed));
  }
  return {std::move(setup), height, first,
          describe_heights(first) + "; " +
              (u && v ? "winds from " + u->label() + " and " + v->label() : describe_geostrophy(analysis))};
}

}  // namespace spillway::models::sphere
