#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace spillway::io {

enum class DecimalMark : uint8_t { point, comma };
enum class DateOrder : uint8_t { day_first, month_first };

/// What becomes of integers that a file may mark as missing.
enum class Wholes : uint8_t {
  as_floats,  ///< With NaN for those.
  checked,    ///< The same where narrow integers declare a marker. Others keep their type, and a marker throws.
  as_stored,  ///< With their markers, and the attributes that declare those, unless they are packed.
};

/// Settles what a file leaves open, which is mostly what a table's cells do.
struct ReadOptions {
  std::optional<DecimalMark> decimal;
  std::optional<DateOrder> dates;
  /// These mean a missing value in any column, and in a column of text no other word does.
  std::optional<std::vector<std::string>> na_values;
  /// For a model or checkpoint of version 1, whose tables had no times of day, no class called None or NA, and no
  /// doubt about the decimal mark beside a tab.
  bool as_version_1 = false;

  /// For the rows of a time series, where a cell such as "2020Q1" is a date and no category.
  bool is_series = false;
  /// Categories of a model, so that a row of them is not taken for a second header.
  std::set<std::string, std::less<>> known_texts{};

  Wholes wholes = Wholes::as_floats;
  /// Files of a pattern that no coordinate tells apart are the members of an ensemble, and never parts of one array.
  bool files_are_members = false;

  /// A listed number matches in any spelling, as -999 does -999.0.
  bool lists_as_missing(std::string_view cell) const;

  bool operator==(const ReadOptions&) const = default;
};

}  // namespace spillway::io
