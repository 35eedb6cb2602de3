#include "apps/jobs/assimilate/observation_table.h"

#include "apps/jobs/assimilate/earth.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

std::shared_ptr<const formats::Table> open_observations(Job& job, const AssimilateOptions& options) {
  io::ReadOptions reading = options.job.text;
  reading.is_series = true;
  auto table = catalog::open_table(catalog::ArrayName(options.observations), job.host(), reading);
  if (!table)
    refuse("{} is not a table; give ``obs`` a CSV file with the columns lat, lon, value and sd", options.observations);
  return table;
}

/// To degrees north or east, from a heading's units such as "°W".
labels::Conversion conversion_of_angles(const std::string& units) {
  const std::string lower = lower_case(units, " _");
  if (lower.starts_with("rad")) return {1 / kRadiansInDegree};
  const bool is_reversed = lower.ends_with('w') || lower.ends_with("west") || lower.ends_with("south") ||
                           contains(std::array{"s", "°s", "degs", "degreess"}, lower);
  return {is_reversed ? -1.0 : 1.0};
}

}  // namespace

ObservationTable::ObservationTable(Job& job, const AssimilateOptions& options)
    : job_(job), options_(options), columns_(open_observations(job, options)) {}

void ObservationTable::request_columns(std::span<const FieldGrid> grids, const Cycles* cycles) {
  value_ = columns_.require(columns_.find({"value"}), "value", "for what was observed");
  const std::optional<size_t> errors = columns_.find({"sd", "std", "stdev", "stddev", "sigma"});
  if (errors && options_.sd) refuse("{} gives each observation its error; leave out ``sd``", columns_.label());
  if (!options_.sd)
    sd_ = columns_.require(errors, "sd", "for the standard deviations of their errors, and ``sd`` gives none for all");
  variable_ = columns_.request(columns_.find({"variable"}), NamedColumns::Use::categories);
  if (!variable_ && grids.size() > 1 && !cycles)
    columns_.require({}, "variable", "to say which of the ensemble's fields each row observes");
  for (const FieldGrid& grid : grids) {
    fields_.push_back(request_columns_of(grid));
    if (grid.times() && !times_) times_.emplace(columns_, *grid.times());
  }
  if (cycles && times_.emplace(columns_, cycles->clock).is_empty())
    columns_.require({}, "time", "to say which cycle each row belongs to");
}

ObservationTable::FieldColumns ObservationTable::request_columns_of(const FieldGrid& grid) {
  FieldColumns own;
  std::string reason = "to place observations on the grid of " + grid.name();
  if (grid.is_on_globe()) {
    own.across = {{columns_.require(columns_.find(labels::Role::latitude), "lat", reason)},
                  {columns_.require(columns_.find(labels::Role::longitude), "lon", reason)}};
  }
  if (has_latitudes()) reason += ", among whose coordinates are no latitudes and longitudes";
  for (const labels::Coordinate& along : grid.plane_axes())
    own.across.push_back({columns_.require(columns_.find({along.name}), along.name, reason)});
  const labels::Coordinate* const levels = grid.levels();
  if (!levels) return own;
  // Beside a single height, such as 2 m, a column of that name is more likely that of the stations themselves.
  const bool is_screen = !grid.has_several_levels() && lower_case(levels->name).starts_with("height");
  std::optional<size_t> column = columns_.find({"level", is_screen ? "level" : levels->name});
  if (!column && grid.has_pressure_levels()) column = columns_.find(labels::Role::pressure);
  if (column) own.level = {columns_.request(column).value()};
  return own;
}

/// Without units in the heading they may be in the grid's own, in hPa or in Pa. Those that put the most on the grid
/// count.
labels::Conversion ObservationTable::conversion_of_pressures(const FieldGrid& grid, size_t place) const {
  const std::string stated = columns_.units_of(place);
  if (stated == "mb" || stated == "millibars") return {};
  if (!stated.empty()) return columns_.conversion_of(place, "hPa", "pressures");
  std::map<double, int64_t> fitting{{0.01, 0}, {1, 0}};
  const auto own = static_cast<double>(grid.levels()->to_usual_units().scale);
  if (std::abs(own - 0.01) > 1e-9 && std::abs(own - 1) > 1e-9) fitting[own] = 0;
  columns_.for_each_row([&](int64_t /*number*/, Row row) {
    for (auto& [factor, count] : fitting) count += grid.has_level(row[place] * factor) ? 1 : 0;
  });
  const auto [best, most] = *std::ranges::max_element(fitting, {}, [](const auto& entry) { return entry.second; });
  if (most > 0 && std::ranges::count(fitting, most, [](const auto& entry) { return entry.second; }) > 1) {
    refuse("the column '{0}' of {1} fits the levels of {2} in more than one unit; call it '{0} (hPa)' or '{0} (Pa)'",
           columns_[place].name, columns_.label(), grid.name());
  }
  return {best};
}

void ObservationTable::settle_units(const FieldGrid& grid, FieldColumns& own) const {
  for (size_t i = 0; i < own.across.size(); ++i) {
    const size_t place = own.across[i].place;
    own.across[i].conversion =
        grid.is_on_globe() ? conversion_of_angles(columns_.units_of(place))
                           : columns_.conversion_of(place, grid.plane_axes()[i].units(), "that axis of " + grid.name());
  }
  if (!own.level) return;
  own.level->conversion = grid.has_pressure_levels() ? conversion_of_pressures(grid, own.level->place)
                                                     : columns_.conversion_of(own.level->place, grid.levels()->units(),
                                                                              "the levels of " + grid.name());
}

/// Letter case counts only where two fields differ in nothing else.
void ObservationTable::match_variables(std::span<const FieldGrid> grids) {
  if (!variable_) return;
  std::vector<std::string> unknown;
  for (const std::string& spelling : columns_[*variable_].spellings) {
    const FieldGrid* found = find_by(grids, spelling, &FieldGrid::name);
    if (!found)
      found = find_by(grids, lower_case(spelling), [](const FieldGrid& grid) { return lower_case(grid.name()); });
    if (!found) unknown.push_back(spelling);
    named_fields_.push_back(found ? std::optional<size_t>(found - grids.data()) : std::nullopt);
  }
  if (unknown.empty()) return;
  job_.reporter().note(fmt::format("observations of {} are left out, since the ensemble has only {}",
                                   list_names(unknown), list_names(collect(grids, &FieldGrid::name))));
}

assimilation::Observation ObservationTable::measurement_in(Row row, int64_t number, const FieldGrid& grid,
                                                           size_t field) {
  const double sd = sd_ ? row[*sd_] : options_.sd.value();
  if (sd <= 0) {
    refuse(
        "observation {} of {} has an sd of {:g}; give a standard deviation above 0, or list that number in "
        "``na-values``",
        number + 1, columns_.label(), sd);
  }
  auto& conversions = fields_[field].of_value_and_sd;
  if (!conversions) {
    const size_t errors = sd_ && !columns_.units_of(*sd_).empty() ? *sd_ : value_;
    conversions = {columns_.conversion_of(value_, grid.units(), grid.name()),
                   columns_.conversion_of(errors, grid.units(), grid.name())};
  }
  const auto& [of_value, of_sd] = conversions.value();
  return {{}, static_cast<double>(of_value(row[value_])), static_cast<double>(of_sd.scale * sd), {}, field};
}

Whereabouts ObservationTable::whereabouts_in(Row row, const FieldGrid& grid, const FieldColumns& own) const {
  const auto require_column = [&](bool is_lacking, const char* name) {
    if (!is_lacking) return;
    refuse("{0} has several {1}s, and {2} has no column '{1}'; add one, or choose a single {1} with ``sel``",
           grid.name(), name, columns_.label());
  };
  require_column(grid.has_several_levels() && !own.level, "level");
  require_column(grid.has_several_times() && times_.value().is_empty(), "time");
  Whereabouts where;
  for (size_t i = 0; i < own.across.size(); ++i) where.across[i] = own.across[i].in(row);
  if (own.level) where.level = own.level->in(row);
  if (grid.times()) where.time = times_.value().time_in(row, *grid.times());
  return where;
}

int64_t ObservationCounts::*ObservationTable::take(Row row, int64_t number, std::span<const FieldGrid> grids,
                                                   const Cycles* cycles, std::vector<Observations>& found) {
  if (!std::isfinite(row[value_]) || (variable_ && std::isnan(row[*variable_]))) return &ObservationCounts::missing;
  const std::optional<size_t> field = variable_ ? named_fields_[static_cast<size_t>(row[*variable_])] : 0;
  if (!field) return &ObservationCounts::other_variables;
  const FieldGrid& grid = grids[*field];
  assimilation::Observation observation = measurement_in(row, number, grid, *field);
  const double time = cycles ? times_.value().time_in(row, cycles->clock) : 0;
  if (!std::isfinite(observation.sd) || std::isnan(time)) return &ObservationCounts::missing;
  const FieldGrid::Miss miss = grid.locate(whereabouts_in(row, grid, fields_[*field]), observation);
  constexpr std::array kReasons{&ObservationCounts::missing, &ObservationCounts::off_grid,
                                &ObservationCounts::other_times};
  if (miss != FieldGrid::Miss::none) return kReasons[static_cast<size_t>(miss) - 1];
  const std::optional<size_t> analysis = cycles ? cycles->taker_of(time) : 0;
  if (!analysis) return &ObservationCounts::other_times;
  found[*analysis].push_back(observation);
  return nullptr;
}

std::vector<ObservationTable::Observations> ObservationTable::read(std::span<const FieldGrid> grids,
                                                                   ObservationCounts& counts, const Cycles* cycles) {
  request_columns(grids, cycles);
  counts.rows = columns_.parse();
  held_ = {job_.host().ram, counts.rows * assimilation::Network::kBytesEach, "this table of observations"};
  if (columns_.has_further_headings())
    job_.reporter().note(columns_.label() +
                         " has further headings; units count only in brackets in the first, as in 'value (K)'");
  if (times_) times_->settle();
  for (size_t field = 0; field < grids.size(); ++field) settle_units(grids[field], fields_[field]);
  match_variables(grids);
  std::vector<Observations> found(cycles ? cycles->count : 1);
  if (!cycles) found[0].reserve(counts.rows);
  columns_.for_each_row([&](int64_t number, Row row) {
    if (const auto reason = take(row, number, grids, cycles, found)) ++(counts.*reason);
  });
  for (Observations& own : found) {
    for (size_t field = 0; field < grids.size(); ++field) grids[field].settle(own, field, job_.host().stop);
    counts.off_grid += static_cast<int64_t>(
        std::erase_if(own, [](const assimilation::Observation& one) { return std::isnan(one.position[0]); }));
  }
  return found;
}

}  // namespace spillway::jobs
