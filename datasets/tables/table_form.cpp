#include "datasets/tables/table_form.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "datasets/tables/cells.h"
#include "engine/core/error.h"

namespace spillway {
namespace {

bool is_value(const std::string& cell) {
  return parse_number(cell, DecimalMark::point) || parse_number(cell, DecimalMark::comma) ||
         parse_cell_date(cell, DateOrder::day_first) || parse_cell_date(cell, DateOrder::month_first);
}

/// The first records of a file under one separator.
struct Glance {
  Glance(const std::shared_ptr<File>& file, char tried) : separator(tried) {
    constexpr size_t kMostRecords = 200;
    constexpr size_t kMostCells = 100000;
    RecordReader reader(file, separator);
    std::map<size_t, size_t> votes;
    size_t cells = 0;
    try {
      for (Record record;
           records.size() < kMostRecords && (cells < kMostCells || records.size() < 4) && reader.next(record);) {
        cells += record.cells.size();
        if (separator == ' ' && record.cells.size() > 1 && record.cells[0] == "#")
          record.cells.erase(record.cells.begin());
        records.push_back(record);
        if (const size_t count = ++votes[record.cells.size()]; count >= agreeing)
          std::tie(width, agreeing) = std::pair(record.cells.size(), count);
      }
    } catch (const InputError&) {  // With the right separator it may not happen; if it does, reading reports it.
      if (separator == ',' && records.empty()) throw;
    }
    for (size_t column = 0; column < width; ++column) {
      if (holds_values(column)) value_columns.push_back(column);
    }
  }

  /// By most of its cells. A header above a single row makes a tie, which that row decides.
  bool holds_values(size_t column) const {
    int balance = 0;
    for (const Record& record : records) {
      if (record.cells.size() == width && !is_missing(record.cells[column]))
        balance += is_value(record.cells[column]) ? 1 : -1;
    }
    return balance > 0 ||
           (balance == 0 && records.back().cells.size() == width && is_value(records.back().cells[column]));
  }

  /// pandas numbers columns that have no names, and wide tables are headed by years.
  bool is_numbered_header(const Record& record) const {
    std::vector<double> numbers;
    for (const size_t column : value_columns) {
      const std::string& cell = record.cells[column];
      if (cell.empty() && column == 0) continue;
      if (cell.empty() || cell.size() > 4 || cell.find_first_not_of("0123456789") != std::string::npos) return false;
      numbers.push_back(std::stod(cell));
    }
    if (numbers.size() < 2 || !(numbers[0] == 0 || (numbers[0] >= 1800 && numbers.back() <= 2200))) return false;
    const auto is_whole_row = [&](const Record& other) {
      return std::all_of(value_columns.begin(), value_columns.end(), [&](size_t column) {
        return column >= other.cells.size() || other.cells[column].find_first_not_of("0123456789") == std::string::npos;
      });
    };
    const bool could_be_data =
        numbers[0] == 0 && !record.cells[0].empty() && std::all_of(records.begin(), records.end(), is_whole_row);
    return !could_be_data && std::adjacent_find(numbers.begin(), numbers.end(),
                                                [](double a, double b) { return b != a + 1; }) == numbers.end();
  }

  bool is_header(const Record& record) const {
    if (record.cells.size() != width) return false;
    const auto is_name = [&](size_t column) {
      return !is_missing(record.cells[column]) && !is_value(record.cells[column]);
    };
    return value_columns.empty() || std::any_of(value_columns.begin(), value_columns.end(), is_name) ||
           is_numbered_header(record);
  }

  /// A spreadsheet pads a title with empty cells.
  bool could_be_title(const Record& record) const {
    const size_t filled = record.cells.size() - std::count(record.cells.begin(), record.cells.end(), "");
    if (width == 1) return !value_columns.empty() && !is_value(record.cells[0]);
    return record.cells.size() != width ||
           (!record.cells[0].empty() && record.cells.back().empty() && 2 * filled <= width);
  }

  char separator;
  std::vector<Record> records;
  size_t width = 0;  ///< The commonest.
  size_t agreeing = 0;
  std::vector<size_t> value_columns;
};

Glance glance_with_best_separator(const std::shared_ptr<File>& file) {
  Glance best(file, ',');
  const auto merit = [](const Glance& glance) { return glance.width > 1 ? glance.agreeing : 0; };
  // Commas lose a tie, since they may be decimal.
  for (const char separator : {'|', ';', '\t'}) {
    if (Glance other(file, separator); merit(other) > 0 && merit(other) >= merit(best)) best = std::move(other);
  }
  if (best.width > 1 || !best.value_columns.empty()) return best;
  Glance spaced(file, ' ');
  return spaced.value_columns.empty() ? best : spaced;
}

}  // namespace

TableForm find_table_form(const std::shared_ptr<File>& file) {
  const Glance glance = glance_with_best_separator(file);
  const std::vector<Record>& records = glance.records;
  if (records.empty()) throw InputError(file->label() + " holds no rows; name a table that does");
  size_t top = 0;
  for (size_t next = 1; next < records.size() &&
                        (records[next - 1].cells[0].starts_with('#') || glance.could_be_title(records[next - 1]));
       ++next) {
    // Titles stand only above a header, but comments above anything.
    if (glance.is_header(records[next]) ||
        (top + 1 == next && records[top].cells[0].starts_with('#') && !glance.is_header(records[top])))
      top = next;
  }

  TableForm form{glance.separator, records[top].line, records[top].cells};
  form.has_header = glance.is_header(records[top]) || records[top].cells.size() != glance.width;
  if (form.has_header) {
    form.first_line = top + 1 < records.size() ? records[top + 1].line : INT64_MAX;
    if (form.names[0].starts_with("# ")) form.names[0].erase(0, 2);  // As NumPy writes a header.
  } else {
    for (size_t column = 0; column < form.names.size(); ++column) form.names[column] = std::to_string(column);
  }
  return form;
}

}  // namespace spillway
