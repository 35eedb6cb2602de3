// The ways in which spreadsheets and programs spell one value. Cells come without spaces round them.

#pragma once

#include <array>
#include <string_view>

#include "datasets/io/read_options.h"

namespace spillway::formats {

/// Empty, or one of pandas' markers in any letter case.
bool is_missing(std::string_view cell);

/// The two markers that are also the names of classes: no reaction, and North America.
enum class MarkerWord : uint8_t { none, na };

/// In any letter case.
std::optional<MarkerWord> marker_word(std::string_view cell);

/// Also with separators of thousands, a currency sign, brackets for a negative amount, or as a percentage.
std::optional<double> parse_number(std::string_view cell, io::DecimalMark mark);

/// The integer that a cell spells, with all the digits of 64 bits. `value` is what `parse_number` made of it.
std::optional<long double> exact_integer(std::string_view cell, double value);

/// Seconds since 1970. `order` counts only where the year comes last and the month is a number.
std::optional<double> parse_cell_date(std::string_view cell, io::DateOrder order);

/// Also "20230430T093000Z", "04/2023", "2023Q2" and times with the usual names of zones.
std::optional<double> parse_series_date(std::string_view cell, io::DateOrder order);

/// Seconds since midnight, from "9:15", "09:15:00.5" or "9:15 PM".
std::optional<double> parse_time_of_day(std::string_view cell);

/// True, yes, on, T, Y and 1 and their opposites in any letter case, also as spreadsheets of other languages write
/// them.
std::optional<bool> parse_truth(std::string_view cell);

/// Sees the cells of a column, and says whether they are truth values. Single letters may as well be codes, so they
/// count only as one pair, T and F or Y and N, and only with their opposite or a whole word beside them.
class TruthTally {
 public:
  void add(std::string_view cell);
  bool is_truth() const;
  /// Beside these, None is Python's word for no value. Beside Yes and No it is a third answer.
  bool is_pythons() const { return is_truth() && has_pythons_word_; }

 private:
  bool has_other_ = false;
  bool has_word_ = false;
  bool has_pythons_word_ = false;
  bool has_true_or_false_ = false;  // As a letter.
  bool has_yes_or_no_ = false;
  std::array<bool, 2> has_value_{};
};

}  // namespace spillway::formats
