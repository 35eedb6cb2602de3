#pragma once

#include "datasets/tables/records.h"

namespace spillway {

/// How a text file lays out its table.
struct TableForm {
  char separator = ',';
  int64_t first_line = 0;          ///< Of the data. What precedes it is the header, and titles.
  std::vector<std::string> names;  ///< Without a header, the columns' numbers.
  bool has_header = false;
};

/// Looks at the first records. Throws `InputError` if they make no table.
TableForm find_table_form(const std::shared_ptr<File>& file);

}  // namespace spillway
