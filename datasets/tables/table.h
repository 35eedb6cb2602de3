#pragma once

#include "datasets/formats/stored_array.h"
#include "datasets/tables/column_survey.h"
#include "engine/memory/file.h"
#include "engine/memory/host.h"

namespace spillway {

/// A text column with more values than this is free text, whose cells are not kept.
inline constexpr size_t kMostCategories = 10000;

/// One or several CSV files with the same columns, parsed once into scratch. Throws `InputError`.
class Table {
 public:
  Table(std::string label, const std::vector<std::string>& paths, Host& host, const TextOptions& options);

  const std::string& label() const { return label_; }
  int64_t rows() const { return rows_; }
  const std::vector<TableColumn>& columns() const { return columns_; }
  /// Without pandas' index and the like, which have no name.
  std::vector<size_t> named_columns() const;
  std::vector<std::string> names() const;

  /// Ignoring letter case, unless two names differ in nothing else.
  std::optional<size_t> find(const std::string& name) const;
  /// The columns of a list such as "price,area". Throws for one that is absent or unusable.
  std::vector<size_t> pick(const std::string& list) const;
  [[noreturn]] void ask_for_column() const;

  /// Those columns in double, or one of them as a flat array. Dates are seconds since 1970, and text is places in
  /// its column's categories.
  std::shared_ptr<StoredArray> cells(const std::vector<size_t>& columns) const;

 private:
  std::string label_;
  int64_t rows_ = 0;
  std::vector<TableColumn> columns_;
  Reservation category_bytes_;
  std::shared_ptr<File> scratch_;
};

/// Its columns of numbers and dates, as arrays.
std::unique_ptr<ArrayFile> table_arrays(std::shared_ptr<const Table> table);

}  // namespace spillway
