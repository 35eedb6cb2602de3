#pragma once

#include "datasets/formats/csv/table_columns.h"
#include "datasets/labels/coordinates.h"

namespace spillway::jobs {

/// The columns of a table that a job looks for by name, whatever their letter case and the units in their headings.
/// They are requested first and then parsed together. Each goes by its place among the requests. Throws `InputError`.
class NamedColumns {
 public:
  using Use = formats::ColumnRequest::Use;
  using Row = std::span<const double>;

  explicit NamedColumns(std::shared_ptr<const formats::Table> table) : table_(std::move(table)) {}

  const std::string& label() const { return table_->label(); }

  /// The table's own number for the first of these names that it has.
  std::optional<size_t> find(const std::vector<std::string>& names) const;
  std::optional<size_t> find(labels::Role role) const;
  std::optional<size_t> request(std::optional<size_t> column, Use use = Use::numbers);
  /// `reason` goes on from "has no column `name`".
  size_t require(std::optional<size_t> column, const std::string& name, const std::string& reason);

  /// Returns how many rows there are.
  int64_t parse();
  const formats::TableColumn& operator[](size_t place) const { return cells_.value()[place]; }
  /// What its heading has in brackets, if anything.
  std::string units_of(size_t place) const;
  /// From those units to `wanted`. It changes nothing where either is not stated. `subject` is what has `wanted`.
  labels::Conversion conversion_of(size_t place, const std::string& wanted, const std::string& subject) const;
  /// Whether a second row of headings, such as one of units, was passed over.
  bool has_further_headings() const { return cells_.value().counts().headings > 0; }
  void for_each_row(const std::function<void(int64_t number, Row)>& visitor) const;

 private:
  std::shared_ptr<const formats::Table> table_;
  std::vector<formats::ColumnRequest> requests_;
  std::optional<formats::TableColumns> cells_;
};

}  // namespace spillway::jobs
