#include "datasets/formats/csv/table_form.h"

#include <set>
#include <utility>

#include "datasets/formats/csv/cells.h"
#include "datasets/formats/csv/glance.h"
#include "engine/core/lists.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"

namespace spillway::formats {
namespace {

using Row = Glance::Row;

bool has_only_digits(std::string_view cell) { return cell.find_first_not_of("0123456789") == std::string_view::npos; }

bool is_heading(std::string_view cell) { return !is_missing(cell) && !is_value(cell); }

/// What people type in place of a number, such as "?" or "<0.5".
bool is_placeholder(std::string_view cell) {
  constexpr std::array<std::string_view, 17> kWords{"",    "missing", "unknown", "error",        "err",        "nd",
                                                    "tbd", "x",       "bdl",     "trace",        "na",         "nil",
                                                    "\\n", "absent",  "nodata",  "notavailable", "notrecorded"};
  return cell.find_first_of("<>#") == 0 || contains(kWords, lower_case(cell, "?.-*_ "));
}

bool is_unit(std::string_view cell) {
  constexpr std::array<std::string_view, 60> kUnits{
      "m",  "cm",      "mm",      "km",         "um",     "nm",     "in",     "ft",    "kg",  "g",   "mg",  "t",
      "lb", "s",       "ms",      "min",        "h",      "d",      "days",   "years", "yr",  "k",   "c",   "f",
      "pa", "hpa",     "kpa",     "bar",        "mbar",   "v",      "mv",     "a",     "ma",  "w",   "kw",  "kwh",
      "j",  "n",       "hz",      "l",          "ml",     "ppm",    "ppb",    "psu",   "utc", "usd", "eur", "m2",
      "m3", "percent", "celsius", "fahrenheit", "kelvin", "meters", "metres", "sec",   "mo",  "dy",  "hr",  "mn"};
  const std::string text = lower_case(cell);
  if (!is_heading(cell) || is_placeholder(cell)) return false;
  if (text.find_first_of("([") == 0 || text.starts_with("deg") || text.ends_with("-1") || text.ends_with("-2"))
    return true;
  const auto is_in_text = [&](std::string_view sign) { return text.find(sign) != std::string::npos; };
  const bool begins_with_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0 && !text.starts_with("1/");
  return contains(kUnits, text) ||
         (!begins_with_number &&
          std::ranges::any_of(std::array{"/", "%", "^", "$", "\u00b0", "\u00b5", "\u20ac"}, is_in_text));
}

/// Says what the rows at the top of a file are.
class TopRows {
 public:
  TopRows(const Glance& glance, const io::ReadOptions& options)
      : glance_(glance), rows_(glance.rows), options_(options) {}

  /// The place of the header, or without one that of the first row of data.
  size_t find_top() const {
    size_t top = 0;
    for (size_t next = 1; next < rows_.size() && (is_comment(rows_[next - 1]) || could_be_title(rows_[next - 1]));
         ++next) {
      if (heads_row_names(next - 1)) return next - 1;
      if (top + 1 == next && is_header(rows_[top]) && holds_only_units(rows_[next])) break;
      // Where all is text, a header that lacks a field cannot be told from a title, and is refused.
      if (glance_.value_columns.empty() && rows_[next - 1].width > 1 && rows_[next - 1].width + 1 == glance_.width &&
          !is_comment(rows_[next - 1]))
        return next - 1;
      // Titles stand only above a header, but comments above anything.
      if (is_header(rows_[next]) || (top + 1 == next && is_comment(rows_[top]) && !is_header(rows_[top]))) top = next;
    }
    return top;
  }

  bool is_header(const Row& row) const {
    return row.width == glance_.width && (glance_.value_columns.empty() || has_headings(row) || is_numbered(row));
  }

  bool has_headings(const Row& row) const {
    return row.width == glance_.width &&
           std::ranges::any_of(glance_.value_columns, [&](size_t column) { return is_heading(row.cells[column]); });
  }

  /// Whether some other row has a heading as its value, as a column "smoker" may.
  bool shares_a_value(const Row& header) const {
    return std::ranges::any_of(rows_, [&](const Row& row) {
      if (row.width != header.width || row.cells.has_same_cells(header.cells)) return false;
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (!row.cells[column].empty() && row.cells[column] == header.cells[column]) return true;
      }
      return false;
    });
  }

  /// R writes no heading above the names of its rows. It quotes headings and names, but no numbers.
  bool heads_row_names(size_t top) const {
    if (top + 1 >= rows_.size() || rows_[top].width + 1 != glance_.width || !rows_[top].cells.is_quoted(0))
      return false;
    const std::span<const Row> data = std::span(rows_).subspan(top + 1);
    std::set<std::string_view> names;
    const auto is_named = [&](const Row& row) {
      return row.width == glance_.width && row.cells.is_quoted(0) && names.insert(row.cells[0]).second;
    };
    const auto is_quoted_throughout = [&](size_t column) {
      return column > 0 && std::ranges::all_of(data, [&](const Row& row) { return row.cells.is_quoted(column); });
    };
    const auto later_values = std::ranges::count_if(glance_.value_columns, [](size_t column) { return column > 0; });
    const bool are_numbered = std::ranges::all_of(
        data, [&](const Row& row) { return row.cells[0] == std::to_string(&row - data.data() + 1); });
    const bool has_text = std::cmp_less(later_values + 1, glance_.width);
    return std::ranges::all_of(data, is_named) && !std::ranges::all_of(data, &Row::ends_empty) &&
           !has_headings(data[0]) && (glance_.width > 2 || !glance_.value_columns.empty()) &&
           (later_values == 0 || (are_numbered && has_text) ||
            std::ranges::count_if(glance_.value_columns, is_quoted_throughout) < later_values);
  }

  /// A row below the header that has words above all the numbers. One word alone may be a mistyped number, unless it
  /// is a unit or goes on from another such row.
  bool is_second_header(const Row& row, bool follows_one) const {
    if (row.width != glance_.width) return false;
    if (holds_field_formats(row) || (follows_one && names_index(row))) return true;
    std::multiset<std::string_view> words;
    int units = 0;
    int ones = 0;  // The unit of a ratio.
    for (const size_t column : glance_.value_columns) {
      const std::string_view cell = row.cells[column];
      if (options_.known_texts.contains(cell)) return false;
      if (options_.lists_as_missing(cell)) continue;
      if (cell == "1" || cell == "1e-3" || cell == "1e-6") {
        ++ones;
      } else if (is_value(cell)) {
        return false;
      } else if (is_unit(cell) &&
                 (cell.size() > 1 || !names_a_row(row) || std::isalpha(static_cast<unsigned char>(cell[0])) == 0)) {
        ++units;
      } else if (is_heading(cell) && !is_placeholder(cell) && std::isdigit(static_cast<unsigned char>(cell[0])) == 0) {
        words.insert(cell);
      }
    }
    // One word throughout, beside a name, is what someone typed for the numbers of that row.
    if (units == 0 && names_a_row(row) && !words.empty() && words.count(*words.begin()) == words.size()) return false;
    return ones > 0 ? units >= 2 : units > 0 || std::ssize(words) >= (follows_one ? 1 : 2);
  }

 private:
  static bool is_comment(const Row& row) { return row.cells[0].starts_with('#'); }

  /// Whether it begins with a word, in a column of text.
  bool names_a_row(const Row& row) const {
    return !contains(glance_.value_columns, 0U) && is_heading(row.cells[0]) && !is_unit(row.cells[0]) &&
           !is_comment(row);
  }

  /// The RDB format has a width and a type for each column, as in "5s" and "14n".
  static bool holds_field_formats(const Row& row) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const std::string_view cell = row.cells[column];
      if (cell.size() < 2 || cell.find_first_not_of("0123456789") != cell.size() - 1 ||
          cell.find_first_of("sdn") == std::string_view::npos)
        return false;
    }
    return row.cells.size() > 2;
  }

  /// Below several headers, pandas gives the name of the index a row of its own.
  bool names_index(const Row& row) const {
    return rows_[0].cells[0].empty() && is_heading(row.cells[0]) && row.cells.text_bytes() == row.cells[0].size();
  }

  bool holds_only_units(const Row& row) const {
    const auto units = std::ranges::count_if(
        glance_.value_columns, [&](size_t column) { return row.width == glance_.width && is_unit(row.cells[column]); });
    return 2 * units > std::ssize(glance_.value_columns) && is_second_header(row, false) &&
           (glance_.width == 1 || is_comment(row));
  }

  /// pandas numbers columns that have no names, and wide tables are headed by years.
  bool is_numbered(const Row& row) const {
    std::vector<double> numbers;
    for (const size_t column : glance_.value_columns) {
      const std::string_view cell = row.cells[column];
      if (cell.empty() && column == 0) continue;
      if (cell.empty() || cell.size() > 5 || !has_only_digits(cell)) return false;
      numbers.push_back(std::stod(std::string(cell)));
    }
    if (numbers.size() < 2 || !(numbers[0] == 0 || (numbers[0] >= 1800 && numbers.back() <= 2200))) return false;
    const auto is_whole_row = [&](const Row& other) {
      return std::ranges::all_of(glance_.value_columns, [&](size_t column) {
        return column >= other.cells.size() || has_only_digits(other.cells[column]);
      });
    };
    const bool could_be_data = numbers[0] == 0 && !row.cells[0].empty() && std::ranges::all_of(rows_, is_whole_row);
    return !could_be_data &&
           std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
  }

  /// A spreadsheet pads a title with empty cells.
  bool could_be_title(const Row& row) const {
    size_t filled = 0;
    for (size_t column = 0; column < row.cells.size(); ++column) filled += row.cells[column].empty() ? 0 : 1;
    if (glance_.width == 1) return !glance_.value_columns.empty() && !is_value(row.cells[0]);
    return row.width != glance_.width || (!row.cells[0].empty() && row.ends_empty && 2 * filled <= row.cells.size());
  }

  const Glance& glance_;
  const std::vector<Row>& rows_;
  const io::ReadOptions& options_;
};

}  // namespace

TextRecord TableForm::names_in(const TextRecord& header) const {
  TextRecord names;
  if (has_row_names) names.add("");
  // NumPy writes "# " before a header.
  const size_t first = header_line > 0 && separator == ' ' && header.size() > 1 && header[0] == "#" ? 1 : 0;
  for (size_t column = first; names.size() < width; ++column) {
    if (header_line == 0) {
      names.add(std::to_string(column));
    } else {
      names.add(header[column].substr(column == 0 && header[0].starts_with("# ") ? 2 : 0));
    }
  }
  return names;
}

TableForm find_table_form(const TableSource& source, const io::ReadOptions& options) {
  constexpr int64_t kMostSecondHeaders = 3;
  const Glance glance = Glance::with_best_separator(source);
  const std::vector<Row>& rows = glance.rows;
  if (rows.empty()) refuse(source.label + " holds no rows; name a table that does");
  const TopRows judge(glance, options);
  const size_t top = judge.find_top();
  const Row& first = rows[top];
  TableForm form{glance.separator, first.width, 0, first.cells.line};
  const bool has_empty_row_above = glance.first_empty_line > 0 && glance.first_empty_line < first.cells.line;
  if (!judge.is_header(first) && first.width == glance.width) {
    if (has_empty_row_above && top == 0) form.first_line = glance.first_empty_line;
    return form;
  }
  form.header_line = first.cells.line;
  form.has_row_names = judge.heads_row_names(top);
  form.width += form.has_row_names ? 1 : 0;
  form.has_spacers = has_empty_row_above || (top > 0 && !rows[0].cells[0].starts_with('#'));
  form.may_repeat_header = judge.has_headings(first) || (glance.value_columns.empty() && glance.width > 1 &&
                                                         !options.as_version_1 && !judge.shares_a_value(first));
  size_t last = top;
  for (; !options.as_version_1 && form.second_headers < kMostSecondHeaders && last + 2 < rows.size() &&
         judge.is_second_header(rows[last + 1], last > top);
       ++last)
    ++form.second_headers;
  for (size_t column = 0; last > top && column < std::min(first.cells.size(), rows[top + 1].cells.size()); ++column) {
    const std::string_view unit = rows[top + 1].cells[column];
    if (is_unit(unit))
      form.units += std::hash<std::string>()(lower_case(first.cells[column]) + '\n' + std::string(unit));
  }
  form.first_line = rows[last].cells.line + 1;
  return form;
}

}  // namespace spillway::formats
