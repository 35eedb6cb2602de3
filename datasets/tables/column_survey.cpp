#include "datasets/tables/column_survey.h"

#include <fmt/format.h>

#include "datasets/tables/cells.h"

namespace spillway {

template <class Describe>
void ColumnSurvey::Readings::add(std::optional<double> first, std::optional<double> second, Describe describe) {
  for (const size_t way : {0, 1}) {
    if (way == 0 ? first : second) {
      ++fitting[way];
    } else if (first_misfit[way].empty()) {
      first_misfit[way] = describe();
    }
  }
  if (first && second && *first != *second && first_ambiguous.empty()) first_ambiguous = describe();
}

void ColumnSurvey::add(const std::string& cell, const std::string& file, int64_t line) {
  if (is_missing(cell)) {
    ++missing_;
    return;
  }
  ++present_;
  const auto describe = [&] { return fmt::format("line {} of {} has '{:.40}'", line, file, cell); };
  const std::optional<double> with_point = parse_number(cell, DecimalMark::point);
  const std::optional<double> with_comma = parse_number(cell, DecimalMark::comma);
  numbers_.add(with_point, with_comma, describe);
  is_whole_ = is_whole_ && with_point == with_comma;
  if (with_point || with_comma) return dates_.add(std::nullopt, std::nullopt, describe);
  dates_.add(parse_cell_date(cell, DateOrder::day_first), parse_cell_date(cell, DateOrder::month_first), describe);
}

std::optional<DecimalMark> ColumnSurvey::proven_mark() const {
  if (numbers_.fitting[0] == numbers_.fitting[1] || numbers_.fitting[numbers_.better()] < present_) return std::nullopt;
  return static_cast<DecimalMark>(numbers_.better());
}

TableColumn ColumnSurvey::conclude(const std::string& name, std::optional<DecimalMark> mark,
                                   std::optional<DateOrder> order) const {
  TableColumn column{.name = name, .is_whole = is_whole_, .missing = missing_};
  const bool is_date = dates_.fitting[dates_.better()] > numbers_.fitting[numbers_.better()];
  column.is_mostly_dates = is_date;
  const Readings& readings = is_date ? dates_ : numbers_;
  const int64_t fitting = readings.fitting[readings.better()];
  const bool is_settled = is_date ? order.has_value() : mark.has_value();
  if (present_ > 0 && 2 * fitting <= present_) {
    column.kind = TableColumn::Kind::text;
  } else if (fitting < present_) {
    column.fault = fmt::format("{} in the column '{}', which otherwise holds {}; correct it, or empty the cell",
                               readings.first_misfit[readings.better()], name, is_date ? "dates" : "numbers");
  } else if (readings.is_ambiguous() && !is_settled) {
    column.fault = fmt::format(
        "{} in the column '{}', which could be read in two ways; say which with {}", readings.first_ambiguous, name,
        is_date ? "--dates day-first or --dates month-first" : "--decimal point or --decimal comma");
  } else if (is_date) {
    column.kind = TableColumn::Kind::date;
    column.order = readings.is_ambiguous() && order ? *order : static_cast<DateOrder>(readings.better());
  } else {
    column.mark = readings.is_ambiguous() && mark ? *mark : static_cast<DecimalMark>(readings.better());
  }
  if (!column.fault.empty()) column.kind = TableColumn::Kind::unusable;
  return column;
}

}  // namespace spillway
