#pragma once

#include "datasets/formats/csv/records.h"
#include "datasets/io/read_options.h"

namespace spillway::formats {

/// How a text file lays out its table.
struct TableForm {
  char separator = ',';
  size_t width = 0;
  int64_t header_line = 0;         ///< Zero if there is no header.
  int64_t first_line = 0;          ///< Of the data. What precedes it is titles, the header and rows of units.
  int64_t second_headers = 0;      ///< How many rows of units or further headings follow the header.
  size_t units = 0;                ///< A hash of which column has which unit, or zero.
  bool has_row_names = false;      ///< The header has no field for the first column, whose cells are quoted, as in R.
  bool has_spacers = false;        ///< It is a sheet with a title, so rows of empty cells belong to its layout.
  bool may_repeat_header = false;  ///< No row of data could look like the header, so one that does is a repeat.

  /// The columns' names, from the file's first record or its header. Without a header they are numbered.
  TextRecord names_in(const TextRecord& header) const;
};

/// Looks at the first records. Throws `InputError` if they make no table.
TableForm find_table_form(const TableSource& source, const io::ReadOptions& options);

}  // namespace spillway::formats
