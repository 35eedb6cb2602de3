#include "datasets/formats/csv/table_habits.h"

#include <utility>

namespace spillway::formats {
namespace {

/// What the cells of one column show.
struct Evidence {
  std::array<bool, 2> fits_mark{true, true};
  std::array<bool, 2> has_marker{};
  bool has_values = false;

  bool could_be_numbers() const { return fits_mark[0] || fits_mark[1]; }

  void add(std::string_view cell, const io::ReadOptions& options) {
    if (!could_be_numbers()) return;
    if (const std::optional<MarkerWord> word = marker_word(cell)) has_marker[static_cast<size_t>(*word)] = true;
    if (is_missing(cell) || options.lists_as_missing(cell)) return;
    has_values = true;
    for (const size_t way : {0, 1})
      fits_mark[way] = fits_mark[way] && parse_number(cell, static_cast<io::DecimalMark>(way));
  }
};

}  // namespace

void TableHabits::examine() {
  if (std::exchange(is_examined_, true)) return;
  const memory::Reservation bytes(table_.host().ram, table_.width() * sizeof(Evidence), "the columns of a table");
  std::vector<Evidence> columns(table_.width());
  table_.for_each_row([&](const TableRow& row) {
    for (size_t index = 0; index < columns.size(); ++index) columns[index].add(row[index], table_.options());
  });
  for (const Evidence& column : columns) {
    if (!column.has_values || !column.could_be_numbers()) continue;
    for (const size_t way : {0, 1}) {
      proven_marks_[way] = proven_marks_[way] || !column.fits_mark[1 - way];
      markers_[way] = markers_[way] || column.has_marker[way];
    }
  }
}

std::optional<io::DecimalMark> TableHabits::likely_mark(bool has_comma) {
  if (table_.options().decimal) return table_.options().decimal;
  examine();
  if (proven_marks_[0] != proven_marks_[1]) return proven_marks_[0] ? io::DecimalMark::point : io::DecimalMark::comma;
  // Those who write decimal commas separate with semicolons, tabs or bars, but never with commas.
  const char separator = table_.separator();
  const bool is_open =
      proven_marks_[0] || separator == ';' || (separator != ',' && has_comma && !table_.options().as_version_1);
  return is_open ? std::nullopt : std::optional(io::DecimalMark::point);
}

bool TableHabits::marks_missing_with(MarkerWord word) {
  examine();
  return markers_[static_cast<size_t>(word)];
}

}  // namespace spillway::formats
