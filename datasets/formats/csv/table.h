#pragma once

#include "datasets/formats/csv/column_names.h"
#include "datasets/formats/csv/table_form.h"
#include "datasets/io/read_options.h"
#include "engine/memory/host.h"

namespace spillway::formats {

/// One row of data, with its cells in the table's order of columns, whatever order its file has.
struct TableRow {
  std::string_view operator[](size_t column) const { return record[places.empty() ? column : places[column]]; }
  bool is_quoted(size_t column) const { return record.is_quoted(places.empty() ? column : places[column]); }

  const TextRecord& record;
  const std::vector<uint32_t>& places;
  const std::string& file;
};

/// What a pass over a table has counted.
struct RowCounts {
  std::vector<int64_t> of_parts{};
  int64_t total = 0;
  int64_t padding = 0;   ///< Rows of empty cells that are left out, at the end of a file or in a sheet with a title.
  int64_t headings = 0;  ///< Rows of units, second headers and repeated headers.
};

/// One or several CSV files with the same columns, as text. Opening it reads only their first rows. Throws
/// `InputError`.
class Table {
 public:
  Table(std::string label, std::vector<TableSource> parts, memory::Host& host, io::ReadOptions options);

  const std::string& label() const { return label_; }
  const std::vector<TableSource>& parts() const { return parts_; }
  char separator() const { return forms_[0].separator; }
  const io::ReadOptions& options() const { return options_; }
  memory::Host& host() const { return host_; }
  /// Whether both are made of the same files, by whatever names.
  bool is_same_as(const Table& other) const;

  size_t width() const { return names_.size(); }
  std::string name(size_t column) const { return std::string(names_[column]); }
  /// Without pandas' index and the like, which have no name.
  std::vector<size_t> named_columns() const;
  std::vector<std::string> names() const;

  /// Ignoring letter case, unless two names differ in nothing else.
  std::optional<size_t> find(const std::string& name) const;
  /// The columns of a list such as "price,area". Throws for one that is absent.
  std::vector<size_t> pick(const std::string& list) const;
  [[noreturn]] void ask_for_column() const;

  /// Reads the text from its start, and ends early after `most` rows.
  RowCounts for_each_row(const std::function<void(const TableRow&)>& visitor, int64_t most = INT64_MAX) const;

 private:
  TextRecord read_names(size_t part) const;
  /// Empty where the part has the table's own order.
  std::vector<uint32_t> places_in(size_t part) const;
  void read_part(size_t part, const std::function<void(const TableRow&)>& visitor, int64_t most,
                 RowCounts& counts) const;

  std::string label_;
  std::vector<TableSource> parts_;
  memory::Host& host_;
  io::ReadOptions options_;
  std::vector<TableForm> forms_;
  ColumnNames names_;
  memory::Reservation header_bytes_;
};

}  // namespace spillway::formats
