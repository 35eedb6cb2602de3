// The ways in which spreadsheets and programs spell one value. Cells come without spaces round them.

#pragma once

#include <string_view>

#include "datasets/tables/text_options.h"

namespace spillway {

/// Empty, or one of pandas' markers in any letter case.
bool is_missing(std::string_view cell);

/// Also with separators of thousands, a currency sign, brackets for a negative amount, or as a percentage.
std::optional<double> parse_number(std::string_view cell, DecimalMark mark);

/// Seconds since 1970. `order` counts only where the year comes last and the month is a number.
std::optional<double> parse_cell_date(std::string_view cell, DateOrder order);

}  // namespace spillway
