#include "apps/jobs/simulate/series.h"

#include <cmath>
#include <set>

#include "apps/jobs/simulate/storm_options.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

/// The usual ones if `names` is empty.
std::vector<size_t> choose_outputs(const models::ModelFacts& facts, const char* option, const std::string& names) {
  const auto known = collect(facts.outputs, &formats::Quantity::name);
  std::vector<std::string> wanted = names == "all" ? known : split_list(names);
  if (wanted.empty()) wanted.assign(known.begin(), known.end() - static_cast<ptrdiff_t>(facts.extra_outputs));
  std::vector<size_t> outputs;
  for (const std::string& name : wanted) {
    const size_t output = std::find(known.begin(), known.end(), name) - known.begin();
    if (output == known.size()) {
      refuse("{}: there is no '{}'; {}this case has {}", mention(option), name, suggest(name, known),
             list_names(known, SIZE_MAX));
    }
    if (!contains(outputs, output)) outputs.push_back(output);
  }
  return outputs;
}

/// The cell that holds a place. One on a face belongs to the cell before.
int64_t cell_at(const models::ModelFacts::Dimension& dimension, const std::string& text) {
  const bool is_angle = dimension.quantity.units != "m";
  double place = is_angle ? parse_real(text, kAnyNumber) : parse_length(text, kAnyNumber);
  const double first = dimension.centre(0);
  const double spacing = dimension.centre(1) - first;
  const auto cells = static_cast<double>(dimension.cells);
  if (is_angle && dimension.letter == 'X') place -= 360 * std::floor((place - first + spacing / 2) / 360);
  const double from_edge = (place - first) / spacing + 0.5;
  constexpr double kRounding = 1e-9;
  if (from_edge < -kRounding || from_edge > cells + kRounding) {
    refuse("{} lies outside the domain, whose {} reaches from {:g} to {:g}{}; choose a place within it", text,
           dimension.quantity.name, first - spacing / 2, first + (cells - 0.5) * spacing, is_angle ? "" : " m");
  }
  return std::clamp<int64_t>(std::llround(std::ceil(from_edge - kRounding)) - 1, 0, dimension.cells - 1);
}

std::vector<int64_t> choose_cells(const models::ModelFacts& facts, const std::string& axis,
                                  const std::vector<std::string>& places) try {
  const auto names = collect(facts.dimensions, [](const auto& dimension) { return dimension.quantity.name; });
  const models::ModelFacts::Dimension& dimension = facts.dimensions[parse_choice(axis, names)];
  std::set<int64_t> cells;
  for (const std::string& place : places) cells.insert(cell_at(dimension, place));
  return {cells.begin(), cells.end()};
} catch (const InputError& error) {
  refuse("``slice``: {}", error.message());
}

}  // namespace

std::vector<Series> plan_series(const SimulateOptions& options, const models::ModelFacts& facts) {
  std::vector<Series> all{{"", options.every}};
  if (options.variables != "none") all[0].outputs = choose_outputs(facts, "variables", options.variables);
  for (const auto& [axis, places] : options.slices) {
    all.push_back(
        {axis, options.slices_every ? options.slices_every : options.every,
         choose_outputs(facts, "slice-variables", options.slice_variables.empty() ? "all" : options.slice_variables),
         choose_cells(facts, axis, places)});
  }
  if (options.statistics_every) all.push_back({Series::kStatistics, options.statistics_every});
  return all;
}

}  // namespace spillway::jobs
