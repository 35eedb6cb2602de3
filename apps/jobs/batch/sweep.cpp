#include "apps/jobs/batch/sweep.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/core/random.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kMostTrials = 10000;

bool is_plain_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_';
}

/// `share` is in [0, 1).
std::string value_at(const SweepAxis& axis, double share) {
  if (!axis.values.empty()) return axis.values[static_cast<size_t>(share * static_cast<double>(axis.values.size()))];
  const double end = axis.whole ? axis.most + 1 : axis.most;
  const double value =
      axis.logarithmic ? axis.least * std::pow(end / axis.least, share) : std::lerp(axis.least, end, share);
  if (axis.whole) return fmt::format("{:.0f}", std::min(std::floor(value), axis.most));
  const std::string brief = fmt::format("{:.3g}", value);
  const double rounded = std::stod(brief);
  return rounded > axis.least && rounded < axis.most ? brief : fmt::format("{:.9g}", value);
}

/// How many values an axis gives to a whole grid.
double grid_length(const SweepAxis& axis) {
  if (!axis.values.empty()) return static_cast<double>(axis.values.size());
  if (!axis.whole || axis.logarithmic)
    refuse("sweep.{} is {}, so say how many to draw, as in samples = 10", axis.name,
           axis.logarithmic ? "a logarithmic range" : "a range whose ends are not both whole numbers");
  return axis.most - axis.least + 1;
}

std::vector<Choices> whole_grid(const std::vector<SweepAxis>& axes) {
  std::vector<Choices> points(1);
  for (const SweepAxis& axis : axes) {
    const double length = grid_length(axis);
    if (static_cast<double>(points.size()) * length > kMostTrials)
      refuse("the grid has more than {} points; draw from it, as in samples = 100", kMostTrials);
    std::vector<std::string> values = axis.values;
    while (values.size() < static_cast<size_t>(length))
      values.push_back(std::to_string(static_cast<int64_t>(axis.least) + std::ssize(values)));
    std::vector<Choices> longer;
    for (const Choices& point : points) {
      for (const std::string& value : values) longer.emplace_back(point).emplace_back(axis.name, value);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace

std::vector<Choices> ParameterSweep::points() const {
  if (!samples) return whole_grid(axes);
  if (axes.empty() || *samples > kMostTrials)
    refuse("samples draws up to {} points of a sweep; add one, or ask for fewer", kMostTrials);
  constexpr int64_t kDrawsForEachPoint = 32;  // Enough to find the last point of a grid that is drawn whole.
  std::vector<Choices> drawn;
  std::set<Choices> seen;
  for (int64_t draw = 0; std::ssize(drawn) < *samples && draw < kDrawsForEachPoint * *samples; ++draw) {
    Choices point;
    for (const SweepAxis& axis : axes)
      point.emplace_back(axis.name, value_at(axis, RandomStream(draw).uniform(point.size())));
    if (seen.insert(point).second) drawn.push_back(std::move(point));
  }
  return drawn;
}

std::string label_of(const Choices& choices) {
  std::string label;
  for (const auto& [name, value] : choices) label += fmt::format("{}{}-{}", label.empty() ? "" : "_", name, value);
  const std::string exact = label;
  std::ranges::replace_if(
      label, [](char letter) { return !is_plain_letter(letter) && letter != '.'; }, '-');
  constexpr size_t kLongest = 100;
  if (label == exact && label.size() <= kLongest) return label;
  // Values that differ only in what was replaced or cut off must not share a label.
  uint64_t mark = 0;
  for (const char letter : exact) mark = philox(mark, static_cast<unsigned char>(letter));
  return fmt::format("{}-{:06x}", label.substr(0, kLongest), mark >> 40);
}

bool is_plain_name(const std::string& name) { return !name.empty() && std::ranges::all_of(name, is_plain_letter); }

}  // namespace spillway::jobs
