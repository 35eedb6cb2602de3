#pragma once

#include "apps/jobs/assimilate/field_grid.h"
#include "apps/jobs/common/job.h"
#include "datasets/formats/csv/table_columns.h"

namespace spillway::jobs {

/// What became of the rows of a table.
struct ObservationCounts {
  int64_t rows = 0;
  int64_t used = 0;
  int64_t missing = 0;  ///< They lack a value, an error or a place.
  int64_t off_grid = 0;
  int64_t other_times = 0;
  int64_t other_variables = 0;
  int64_t over_gaps = 0;  ///< A member has no value there.
  int64_t gross_errors = 0;
};

/// A user's table of observations. Throws `InputError`.
class ObservationTable {
 public:
  /// Gives the analysis that an observation belongs to, if any, from its time. A date comes as seconds since 1970.
  using Sorter = std::function<std::optional<size_t>(double time, bool is_date)>;

  ObservationTable(Job& job, const AssimilateOptions& options);

  bool has_latitudes() const { return find_role(labels::Role::latitude) && find_role(labels::Role::longitude); }

  /// The observations that lie on the grids, for each of so many analyses. Their `field` counts in `grids`. With a
  /// `sorter`, the table must have times. The memory stays charged while this lives.
  std::vector<std::vector<assimilation::Observation>> read(std::span<const FieldGrid> grids, ObservationCounts& counts,
                                                           size_t analyses = 1, const Sorter& sorter = {});

 private:
  /// The places of one field's columns among those that are read.
  struct FieldColumns {
    std::vector<size_t> across;
    std::optional<size_t> level;
    double level_factor = 1;
  };
  using Row = std::span<const double>;

  std::optional<size_t> find(const std::vector<std::string>& names) const;
  std::optional<size_t> find_role(labels::Role role) const;
  std::optional<size_t> request(std::optional<size_t> column,
                                formats::ColumnRequest::Use use = formats::ColumnRequest::Use::numbers);
  size_t require(std::optional<size_t> column, const std::string& name, const std::string& reason);
  void request_columns(std::span<const FieldGrid> grids, bool needs_time);
  void require_kinds() const;
  void for_each_row(const std::function<void(int64_t, Row)>& visitor) const;
  double choose_level_factor(const FieldGrid& grid, size_t column) const;
  std::vector<std::optional<size_t>> match_variables(std::span<const FieldGrid> grids) const;
  bool has_dates() const;
  double time_in(Row row) const;
  Whereabouts whereabouts_in(Row row, const FieldGrid& grid, const FieldColumns& own) const;
  double sd_in(Row row, int64_t number) const;

  Job& job_;
  const AssimilateOptions& options_;
  std::shared_ptr<const formats::Table> table_;
  std::vector<formats::ColumnRequest> requests_;
  std::optional<formats::TableColumns> cells_;
  size_t value_ = 0;
  std::optional<size_t> sd_;
  std::optional<size_t> variable_;
  std::vector<size_t> times_;  // One column, or a date and a time of day.
  std::vector<FieldColumns> fields_;
  memory::Reservation held_;
};

}  // namespace spillway::jobs
