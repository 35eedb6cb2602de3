#pragma once

#include "apps/jobs/assimilate/field_grid.h"
#include "apps/jobs/assimilate/observation_times.h"
#include "apps/jobs/common/job.h"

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
  /// Analyses that share one table by its times.
  struct Cycles {
    size_t count;
    labels::Coordinate clock;
    /// The one that takes an observation, if any, from its seconds since 1970.
    std::function<std::optional<size_t>(double)> taker_of;
  };
  using Observations = std::vector<assimilation::Observation>;

  ObservationTable(Job& job, const AssimilateOptions& options);

  bool has_latitudes() const { return columns_.find(labels::Role::latitude) && columns_.find(labels::Role::longitude); }

  /// The observations that lie on the grids, for one analysis or for each of `cycles`. Their `field` counts in `grids`.
  /// Their memory stays charged while this lives.
  std::vector<Observations> read(std::span<const FieldGrid> grids, ObservationCounts& counts,
                                 const Cycles* cycles = nullptr);

 private:
  using Row = NamedColumns::Row;
  /// A column, and how its numbers become those of a field.
  struct Converted {
    double in(Row row) const { return static_cast<double>(conversion(row[place])); }

    size_t place;
    labels::Conversion conversion{};
  };
  struct FieldColumns {
    std::vector<Converted> across;
    std::optional<Converted> level;
    std::optional<std::array<labels::Conversion, 2>> of_value_and_sd{};  ///< Once a row has observed it.
  };

  void request_columns(std::span<const FieldGrid> grids, const Cycles* cycles);
  FieldColumns request_columns_of(const FieldGrid& grid);
  void settle_units(const FieldGrid& grid, FieldColumns& own) const;
  labels::Conversion conversion_of_pressures(const FieldGrid& grid, size_t place) const;
  void match_variables(std::span<const FieldGrid> grids);
  assimilation::Observation measurement_in(Row row, int64_t number, const FieldGrid& grid, size_t field);
  Whereabouts whereabouts_in(Row row, const FieldGrid& grid, const FieldColumns& own) const;
  /// Returns the count that a row belongs to if it is left out.
  int64_t ObservationCounts::*take(Row row, int64_t number, std::span<const FieldGrid> grids, const Cycles* cycles,
                                   std::vector<Observations>& found);

  Job& job_;
  const AssimilateOptions& options_;
  NamedColumns columns_;
  size_t value_ = 0;
  std::optional<size_t> sd_;
  std::optional<size_t> variable_;
  std::vector<std::optional<size_t>> named_fields_;  // For each of that column's spellings.
  std::optional<ObservationTimes> times_;
  std::vector<FieldColumns> fields_;
  memory::Reservation held_;
};

}  // namespace spillway::jobs
