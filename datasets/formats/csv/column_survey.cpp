#include "datasets/formats/csv/column_survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace spillway::formats {

void ColumnSurvey::Sighting::note(std::string_view text, const TableRow& row) {
  constexpr size_t kLongestShown = 40;
  if (file) return;
  size_t shown = std::min(text.size(), kLongestShown);
  while (shown < text.size() && (text[shown] & 0xc0) == 0x80) ++shown;  // To the end of a character.
  *this = {std::string(text.substr(0, shown)), &row.file, row.record.line};
}

std::string ColumnSurvey::Sighting::describe() const {
  return fmt::format("line {} of {} has '{}'", line, *file, cell);
}

void ColumnSurvey::Readings::add(std::optional<double> first, std::optional<double> second, std::string_view cell,
                                 const TableRow& row) {
  for (const size_t way : {0, 1}) {
    if (way == 0 ? first : second) {
      ++fitting[way];
    } else {
      first_misfit[way].note(cell, row);
    }
  }
  if (first && second && *first != *second) first_ambiguous.note(cell, row);
}

void ColumnSurvey::add(const TableRow& row, memory::Reservation& bytes) {
  constexpr size_t kLongestCode = 8;
  const std::string_view cell = row[request_.index];
  if (is_missing(cell) || options_.lists_as_missing(cell)) {
    if (integers_) integers_->has_gaps = true;
    has_empty_cells_ = has_empty_cells_ || (cell.empty() && !row.record.is_empty());
    if (const std::optional<MarkerWord> word = marker_word(cell)) has_word_[static_cast<size_t>(*word)] = true;
    return;
  }
  ++present_;
  truth_.add(cell);
  are_quoted_ = are_quoted_ && row.is_quoted(request_.index);
  are_codes_ = are_codes_ && cell.size() <= kLongestCode &&
               std::ranges::all_of(cell, [](unsigned char letter) { return std::isalnum(letter) != 0; });
  if (cell.ends_with('+') && parse_number(cell.substr(0, cell.size() - 1), io::DecimalMark::point)) ++open_ended_;
  if (request_.use == ColumnRequest::Use::categories || !add_value(cell, row) ||
      (request_.use == ColumnRequest::Use::labels && are_codes_))
    add_text(cell, bytes);
}

bool ColumnSurvey::add_value(std::string_view cell, const TableRow& row) {
  const std::optional<double> with_point = parse_number(cell, io::DecimalMark::point);
  const std::optional<double> with_comma = parse_number(cell, io::DecimalMark::comma);
  const bool is_number = with_point || with_comma;
  numbers_.add(with_point, with_comma, cell, row);
  if (with_point) add_integer(cell, *with_point, row);
  if (with_comma && with_comma != with_point) add_integer(cell, *with_comma, row);
  is_whole_ = is_whole_ && with_point == with_comma;
  if (is_number && are_codes_ && cell.size() > 1 && cell[0] == '0') is_padded_ = true;

  const bool is_time = !is_number && !options_.as_version_1 && parse_time_of_day(cell);
  if (is_time) {
    ++times_;
    has_seconds_ = has_seconds_ || cell.find(':') != cell.rfind(':');
  } else {
    first_other_than_time_.note(cell, row);
  }
  const auto as_date = [&](io::DateOrder order) {
    return is_number || is_time ? std::nullopt : parse_date_cell(cell, order, options_);
  };
  const std::optional<double> day_first = as_date(io::DateOrder::day_first);
  const std::optional<double> month_first = as_date(io::DateOrder::month_first);
  dates_.add(day_first, month_first, cell, row);
  return is_number || is_time || day_first || month_first;
}

void ColumnSurvey::add_integer(std::string_view cell, double value, const TableRow& row) {
  if (!integers_) return;
  const std::optional<long double> exact = exact_integer(cell, value);
  if (!exact) return integers_.reset();
  integers_->least = std::min(integers_->least, *exact);
  integers_->greatest = std::max(integers_->greatest, *exact);
  if (*exact == value || !integers_->too_long.empty()) return;
  Sighting first;
  first.note(cell, row);
  integers_->too_long = first.describe();
}

void ColumnSurvey::add_text(std::string_view cell, memory::Reservation& bytes) {
  constexpr size_t kBytesOfHash = 48;
  constexpr size_t kMostOfUsefulText = 1000;
  const size_t most = request_.use == ColumnRequest::Use::if_categories ? kMostOfUsefulText : kMostCategories;
  if (request_.use == ColumnRequest::Use::numbers || hashes_.size() > most) return;
  if (!hashes_.insert(std::hash<std::string_view>()(cell)).second) return;
  bytes.resize(bytes.bytes() + kBytesOfHash);
  text_bytes_ = hashes_.size() > most ? SIZE_MAX : text_bytes_ + cell.size();
}

bool ColumnSurvey::is_text() const {
  const int64_t fitting = std::max({numbers_.best(), dates_.best(), times_});
  if (request_.use == ColumnRequest::Use::categories || (present_ > 0 && 2 * fitting <= present_)) return true;
  const bool are_padded_codes = are_codes_ && is_padded_;
  const bool recur = hashes_.size() <= kFewCategories || std::cmp_less_equal(2 * hashes_.size(), present_);
  if (request_.use == ColumnRequest::Use::labels && are_padded_codes && recur) return true;
  // "01, 02, 2A" are codes, "1, 2, 3+" are bands, and "16:10, 16:9" are ratios.
  return fitting < present_ &&
         (are_padded_codes || fitting + open_ended_ == present_ || (fitting == times_ && !has_seconds_));
}

void ColumnSurvey::conclude_text(TableColumn& column, TableHabits& habits) const {
  using Use = ColumnRequest::Use;
  column.kind = TableColumn::Kind::text;
  column.fault = numbers_.first_misfit[numbers_.better()].cell;
  const bool all_differ = hashes_.size() > kFewCategories && std::cmp_equal(hashes_.size(), present_);
  column.keeps_text =
      request_.use != Use::numbers && text_bytes_ != SIZE_MAX && !(request_.use == Use::if_categories && all_differ);
  if (!column.keeps_text || options_.as_version_1) return;
  column.quotes_text = are_quoted_ && present_ > 0;
  for (const MarkerWord word : {MarkerWord::none, MarkerWord::na}) {
    const auto way = static_cast<size_t>(word);
    const bool is_known =
        std::ranges::any_of(request_.known, [&](const std::string& name) { return marker_word(name) == word; });
    const bool is_gap_among_truths = word == MarkerWord::none ? truth_.is_pythons() : truth_.is_truth();
    // A table that leaves cells empty has no need of a word for that.
    column.words_are_values[way] =
        has_word_[way] && (is_known || (request_.use != Use::categories && !is_gap_among_truths &&
                                        (has_empty_cells_ || !habits.marks_missing_with(word))));
  }
}

void ColumnSurvey::conclude_values(TableColumn& column, TableHabits& habits) const {
  const auto refuse_misfit = [&](const Sighting& misfit, const char* held) {
    column.fault = fmt::format("{} in the column '{}', which otherwise holds {}; correct it, or empty the cell",
                               misfit.describe(), column.name, held);
  };
  if (times_ > std::max(numbers_.best(), dates_.best())) {
    column.kind = TableColumn::Kind::time_of_day;
    if (times_ < present_) refuse_misfit(first_other_than_time_, "times of day");
    return;
  }
  const bool is_date = column.is_mostly_dates;
  const Readings& readings = is_date ? dates_ : numbers_;
  if (readings.best() < present_)
    return refuse_misfit(readings.first_misfit[readings.better()], is_date ? "dates" : "numbers");
  column.kind = is_date ? TableColumn::Kind::date : TableColumn::Kind::number;
  column.order = static_cast<io::DateOrder>(dates_.better());
  column.mark = static_cast<io::DecimalMark>(numbers_.better());
  if (!readings.is_ambiguous()) return;
  const bool has_comma = readings.first_ambiguous.cell.find(',') != std::string::npos;
  if (is_date && options_.dates) {
    column.order = *options_.dates;
  } else if (const std::optional<io::DecimalMark> mark = is_date ? std::nullopt : habits.likely_mark(has_comma)) {
    column.mark = *mark;
  } else {
    column.fault = fmt::format(
        "{} in the column '{}', which could be read in two ways; say which with {}",
        readings.first_ambiguous.describe(), column.name,
        is_date ? "``dates=day-first`` or ``dates=month-first``" : "``decimal=point`` or ``decimal=comma``");
  }
}

TableColumn ColumnSurvey::conclude(std::string name, TableHabits& habits) const {
  TableColumn column{.name = std::move(name), .is_whole = is_whole_};
  column.is_mostly_dates = dates_.best() > std::max(numbers_.best(), times_);
  if (truth_.is_truth() && request_.use == ColumnRequest::Use::numbers) {
    column.kind = TableColumn::Kind::truth;
  } else if (truth_.is_truth() || is_text()) {
    conclude_text(column, habits);
  } else {
    conclude_values(column, habits);
    if (!column.fault.empty()) column.kind = TableColumn::Kind::unusable;
    if (column.kind == TableColumn::Kind::number) column.integers = integers_;
  }
  return column;
}

std::optional<double> parse_date_cell(std::string_view cell, io::DateOrder order, const io::ReadOptions& options) {
  return options.is_series ? parse_series_date(cell, order) : parse_cell_date(cell, order);
}

bool is_missing(const TableRow& row, size_t index, const TableColumn& column, const io::ReadOptions& options) {
  const std::string_view cell = row[index];
  if (cell.empty() || options.lists_as_missing(cell)) return true;
  if (column.keeps_text && (options.na_values || (cell == "Na" && !options.as_version_1))) return false;
  if (column.quotes_text && cell == "NA") return !row.is_quoted(index);
  const std::optional<MarkerWord> word = column.keeps_text ? marker_word(cell) : std::nullopt;
  return word ? !column.words_are_values[static_cast<size_t>(*word)] : is_missing(cell);
}

}  // namespace spillway::formats
