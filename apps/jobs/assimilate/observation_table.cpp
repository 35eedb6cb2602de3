#include "apps/jobs/assimilate/observation_table.h"

#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::jobs {
namespace {

using ColumnKind = formats::TableColumn::Kind;

/// "sd" for "SD (m)" or "sd [K]".
std::string bare_heading(const std::string& heading) {
  return lower_case(heading.substr(0, heading.find_first_of("([")), " _.");
}

/// A date as the same day and time of the grid's calendar, or a number in the units of its times.
double on_clock_of(const labels::Coordinate& times, double time, bool is_date) {
  const std::optional<labels::TimeScale> scale = times.time_scale();
  if (!scale || !std::isfinite(time)) return time;
  if (!is_date) return static_cast<double>(scale->seconds(time));
  if (labels::is_real(scale->calendar())) return time;
  return static_cast<double>(labels::seconds_of(labels::civil_time_of(time), scale->calendar()).value_or(INFINITY));
}

}  // namespace

ObservationTable::ObservationTable(Job& job, const AssimilateOptions& options)
    : job_(job),
      options_(options),
      table_(catalog::open_table(catalog::ArrayName(options.observations), job.host(), options.job.text)) {
  if (!table_)
    refuse("{} is not a table; give ``obs`` a CSV file with the columns lat, lon, value and sd", options.observations);
}

/// The first of the names that it has.
std::optional<size_t> ObservationTable::find(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const std::optional<size_t> exact = table_->find(name)) return exact;
    for (size_t column = 0; column < table_->width(); ++column) {
      if (bare_heading(table_->name(column)) == bare_heading(name)) return column;
    }
  }
  return std::nullopt;
}

std::optional<size_t> ObservationTable::find_role(labels::Role role) const {
  for (size_t column = 0; column < table_->width(); ++column) {
    if (labels::role_by_name(bare_heading(table_->name(column))) == role) return column;
  }
  return std::nullopt;
}

std::optional<size_t> ObservationTable::request(std::optional<size_t> column, formats::ColumnRequest::Use use) {
  if (!column) return std::nullopt;
  if (const auto* const known = find_by(requests_, *column, &formats::ColumnRequest::index))
    return known - requests_.data();
  requests_.push_back({*column, use});
  return requests_.size() - 1;
}

size_t ObservationTable::require(std::optional<size_t> column, const std::string& name, const std::string& reason) {
  if (column) return request(column).value();
  refuse("{} has no column '{}', {}; its columns are {}", table_->label(), name, reason,
         list_names(table_->names(), 20));
}

void ObservationTable::request_columns(std::span<const FieldGrid> grids, bool needs_time) {
  value_ = require(find({"value"}), "value", "for what was observed");
  const std::optional<size_t> errors = find({"sd", "std", "stdev", "stddev", "sigma"});
  if (errors && options_.sd) refuse("{} gives each observation its error; leave out ``sd``", table_->label());
  if (!options_.sd)
    sd_ = require(errors, "sd", "for the standard deviations of their errors, and ``sd`` gives none for all");
  variable_ = request(find({"variable"}), formats::ColumnRequest::Use::categories);
  if (!variable_ && grids.size() > 1 && !needs_time)
    require({}, "variable", "to say which of the ensemble's fields each row observes");
  bool takes_time = needs_time;
  for (const FieldGrid& grid : grids) {
    FieldColumns& own = fields_.emplace_back();
    const std::string reason = "to place observations on the grid of " + grid.name();
    if (grid.is_on_globe())
      own.across = {require(find_role(labels::Role::latitude), "lat", reason),
                    require(find_role(labels::Role::longitude), "lon", reason)};
    for (const std::string& name : grid.across_names()) own.across.push_back(require(find({name}), name, reason));
    if (const labels::Coordinate* const levels = grid.levels()) {
      // Beside a single level, such as 2 m, a column of that name is more likely the stations' own heights.
      std::optional<size_t> column = grid.has_several_levels() ? find({"level", levels->name}) : find({"level"});
      if (!column && levels->role() == labels::Role::pressure)
        column = grid.has_several_levels() ? find_role(labels::Role::pressure) : find({levels->name});
      own.level = request(column);
    }
    takes_time = takes_time || grid.times();
  }
  if (!takes_time) return;
  for (const auto& names :
       std::vector<std::vector<std::string>>{{"date"}, {"time", "valid_time", "datetime", "timestamp"}}) {
    if (const std::optional<size_t> column = request(find(names))) times_.push_back(*column);
  }
  if (times_.empty() && needs_time) require({}, "time", "to say which cycle each row belongs to");
}

void ObservationTable::require_kinds() const {
  const formats::TableColumns& cells = cells_.value();
  for (size_t place = 0; place < cells.size(); ++place) {
    cells.require_cells(place);
    const bool is_time = cells[place].kind == ColumnKind::date || cells[place].kind == ColumnKind::time_of_day;
    if (is_time && !contains(times_, place))
      refuse("the column '{}' of {} holds times; give it numbers", cells[place].name, cells.label());
  }
  const auto kinds = collect(times_, [&](size_t place) { return cells[place].kind; });
  if (kinds.size() == 2 && kinds != std::vector{ColumnKind::date, ColumnKind::time_of_day} &&
      kinds[1] != ColumnKind::date)
    refuse("the columns '{}' and '{}' of {} are not a date and a time of day; join them as in 2017-01-01 12:00",
           cells[times_[0]].name, cells[times_[1]].name, cells.label());
  if (kinds == std::vector{ColumnKind::time_of_day})
    refuse("the column '{}' of {} has times of day and no dates; write them as in 2017-01-01 12:00",
           cells[times_[0]].name, cells.label());
}

void ObservationTable::for_each_row(const std::function<void(int64_t, Row)>& visitor) const {
  constexpr int64_t kRowsAtOnce = 1024;
  const formats::TableColumns& cells = cells_.value();
  std::vector<size_t> places(cells.size());
  std::iota(places.begin(), places.end(), 0);
  const std::shared_ptr<labels::StoredArray> array = cells.cells(places);
  std::vector<double> rows;
  for_each_cell(whole_box(array->info().shape), {kRowsAtOnce, std::ssize(places)}, [&](const Box& box) {
    job_.host().stop.throw_if_requested();
    rows.resize(volume_of(box));
    array->read_doubles(box, rows, job_.host());
    for (int64_t row = 0; row < box[0].count; ++row)
      visitor(box[0].first + row, Row(rows).subspan(row * places.size(), places.size()));
  });
}

/// Pressures may be in hPa, in the grid's own units or in Pa. They are taken in those that put the most on the grid.
double ObservationTable::choose_level_factor(const FieldGrid& grid, size_t column) const {
  const labels::Coordinate& levels = *grid.levels();
  if (!grid.has_pressure_levels()) return static_cast<double>(levels.to_usual_units().scale);
  const std::array factors{1.0, static_cast<double>(levels.to_usual_units().scale), 0.01};
  std::array<int64_t, 3> fitting{};
  for_each_row([&](int64_t /*number*/, Row row) {
    for (size_t i = 0; i < factors.size(); ++i) fitting[i] += grid.has_level(row[column] * factors[i]) ? 1 : 0;
  });
  return factors[std::ranges::max_element(fitting) - fitting.begin()];
}

/// The field that each spelling of the column means. Letter case counts only where two fields differ in nothing else.
std::vector<std::optional<size_t>> ObservationTable::match_variables(std::span<const FieldGrid> grids) const {
  if (!variable_) return {};
  std::vector<std::string> unknown;
  auto fields =
      collect(cells_.value()[*variable_].spellings, [&](const std::string& spelling) -> std::optional<size_t> {
        const FieldGrid* found = find_by(grids, spelling, &FieldGrid::name);
        if (!found)
          found = find_by(grids, lower_case(spelling), [](const FieldGrid& grid) { return lower_case(grid.name()); });
        if (found) return found - grids.data();
        unknown.push_back(spelling);
        return std::nullopt;
      });
  if (!unknown.empty()) {
    job_.reporter().note(fmt::format("observations of {} are left out, since the ensemble has only {}",
                                     list_names(unknown), list_names(collect(grids, &FieldGrid::name))));
  }
  return fields;
}

bool ObservationTable::has_dates() const {
  return !times_.empty() && cells_.value()[times_[0]].kind == ColumnKind::date;
}

double ObservationTable::time_in(Row row) const {
  if (times_.empty()) return NAN;
  return row[times_.back()] + (cells_.value()[times_.back()].kind == ColumnKind::time_of_day ? row[times_[0]] : 0);
}

Whereabouts ObservationTable::whereabouts_in(Row row, const FieldGrid& grid, const FieldColumns& own) const {
  const auto require_column = [&](bool is_lacking, const char* name) {
    if (!is_lacking) return;
    refuse("{0} has several {1}s, and {2} has no column '{1}'; add one, or choose a single {1} with ``sel``",
           grid.name(), name, table_->label());
  };
  require_column(grid.has_several_levels() && !own.level, "level");
  require_column(grid.has_several_times() && times_.empty(), "time");
  if (grid.times() && has_dates() && !grid.times()->time_scale())
    refuse("{} has dates, and the times of {} are plain numbers; give the table those", table_->label(), grid.name());
  Whereabouts where;
  for (size_t i = 0; i < own.across.size(); ++i) where.across[i] = row[own.across[i]];
  if (own.level) where.level = row[*own.level] * own.level_factor;
  if (grid.times()) where.time = on_clock_of(*grid.times(), time_in(row), has_dates());
  return where;
}

double ObservationTable::sd_in(Row row, int64_t number) const {
  const double sd = sd_ ? row[*sd_] : options_.sd.value();
  if (sd <= 0) {
    refuse(
        "observation {} of {} has an sd of {:g}; give a standard deviation above 0, or list that number in "
        "``na-values``",
        number + 1, table_->label(), sd);
  }
  return sd;
}

std::vector<std::vector<assimilation::Observation>> ObservationTable::read(std::span<const FieldGrid> grids,
                                                                           ObservationCounts& counts, size_t analyses,
                                                                           const Sorter& sorter) {
  request_columns(grids, sorter != nullptr);
  counts.rows = cells_.emplace(table_, requests_).rows();
  require_kinds();
  held_ = {job_.host().ram, counts.rows * assimilation::Network::kBytesEach, "so many observations"};
  for (size_t field = 0; field < grids.size(); ++field) {
    if (const std::optional<size_t> column = fields_[field].level)
      fields_[field].level_factor = choose_level_factor(grids[field], *column);
  }
  const std::vector<std::optional<size_t>> named = match_variables(grids);
  std::vector<std::vector<assimilation::Observation>> found(analyses);
  if (analyses == 1) found[0].reserve(counts.rows);
  const auto take = [&](int64_t number, Row row) -> int64_t* {
    if (!std::isfinite(row[value_]) || (variable_ && std::isnan(row[*variable_]))) return &counts.missing;
    const std::optional<size_t> field = variable_ ? named[static_cast<size_t>(row[*variable_])] : 0;
    if (!field) return &counts.other_variables;
    assimilation::Observation observation{{}, row[value_], sd_in(row, number), {}, *field};
    if (!std::isfinite(observation.sd) || (sorter && std::isnan(time_in(row)))) return &counts.missing;
    const FieldGrid::Miss miss = grids[*field].locate(whereabouts_in(row, grids[*field], fields_[*field]), observation);
    const std::array reasons{&counts.missing, &counts.off_grid, &counts.other_times};
    if (miss != FieldGrid::Miss::none) return reasons[static_cast<size_t>(miss) - 1];
    const std::optional<size_t> analysis = sorter ? sorter(time_in(row), has_dates()) : 0;
    if (!analysis) return &counts.other_times;
    found[*analysis].push_back(observation);
    return nullptr;
  };
  for_each_row([&](int64_t number, Row row) {
    if (int64_t* const reason = take(number, row)) ++*reason;
  });
  cells_.reset();
  for (std::vector<assimilation::Observation>& own : found) {
    for (size_t field = 0; field < grids.size(); ++field) grids[field].settle(own, field, job_.host().stop);
    counts.off_grid += static_cast<int64_t>(
        std::erase_if(own, [](const assimilation::Observation& one) { return std::isnan(one.position[0]); }));
  }
  return found;
}

}  // namespace spillway::jobs
