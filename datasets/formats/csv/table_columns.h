#pragma once

#include "datasets/formats/csv/column_survey.h"
#include "datasets/labels/stored_array.h"

namespace spillway::formats {

/// The columns that a job uses of a table, parsed once into scratch. Here they go by their places among the
/// requests. Throws `InputError`.
class TableColumns {
 public:
  /// Without `keeps_cells` they are only surveyed. With `keeps_digits`, columns of integers without gaps come as
  /// integers of 64 bits where some are too large for a double.
  TableColumns(std::shared_ptr<const Table> table, const std::vector<ColumnRequest>& requests, bool keeps_cells = true,
               bool keeps_digits = false);

  const Table& table() const { return *table_; }
  const std::string& label() const { return table_->label(); }
  const RowCounts& counts() const { return counts_; }
  int64_t rows() const { return counts_.total; }
  size_t size() const { return columns_.size(); }
  const TableColumn& operator[](size_t place) const { return columns_[place]; }

  /// Throws for a column that is unusable, or whose text is not kept.
  void require_cells(size_t place) const;

  /// Throws for a column of integers that has lost digits.
  void require_digits(size_t place) const;

  /// Those columns in double, or one of them as a flat array. Dates are seconds since 1970, times of day are seconds
  /// since midnight, and text is places among its column's spellings.
  std::shared_ptr<labels::StoredArray> cells(const std::vector<size_t>& places) const;

 private:
  void survey(const std::vector<ColumnRequest>& requests);
  void parse(const std::vector<ColumnRequest>& requests);

  std::shared_ptr<const Table> table_;
  ElementType type_ = ElementType::f64;
  RowCounts counts_;
  std::vector<TableColumn> columns_;
  std::vector<bool> are_too_many_;  // For each column: it was wanted as categories, and is free text.
  memory::Reservation bytes_;
  std::shared_ptr<sys::File> scratch_;
};

/// Requests for these columns as numbers.
std::vector<ColumnRequest> as_numbers(const std::vector<size_t>& columns);

/// A table's columns of numbers, dates, times and truth values, as arrays.
std::unique_ptr<labels::ArrayFile> table_arrays(std::shared_ptr<const Table> table);

}  // namespace spillway::formats
