#pragma once

#include <unordered_set>

#include "datasets/formats/csv/table_habits.h"

namespace spillway::formats {

/// A text column with more values than this is free text, whose cells are not kept.
inline constexpr size_t kMostCategories = 10000;

/// So few values are categories even if none recurs.
inline constexpr size_t kFewCategories = 16;

/// A column that a job uses, and what it takes the cells for.
struct ColumnRequest {
  enum class Use : uint8_t {
    numbers,        ///< Text is not kept, and truth values are 0 and 1.
    as_it_is,       ///< Text and truth values are categories.
    if_categories,  ///< The same, but text is kept only if it has few values and they recur.
    labels,         ///< As `as_it_is`, but numbers with zeros in front that recur are categories.
    categories,     ///< Even numbers are categories, since "02" may be a code.
  };

  size_t index;
  Use use = Use::numbers;
  /// The categories that a model has. Among them, None and NA are no missing values.
  std::span<const std::string> known{};
};

/// What a column holds whose numbers are all integers.
struct IntegerRange {
  long double least = 0;
  long double greatest = 0;
  bool has_gaps = false;
  std::string too_long{};  ///< Where it has one that a double cannot hold, or nothing.
};

struct TableColumn {
  enum class Kind : uint8_t { number, date, time_of_day, truth, text, unusable };

  std::string name;
  Kind kind = Kind::number;
  std::string fault{};  ///< Why it is unusable, and the way out; or for text, a cell of it.
  bool keeps_text = false;
  /// Of text that is kept, whose cells are stored as places in this list.
  std::vector<std::string> spellings{};
  bool is_whole = false;  ///< Its numbers are written without decimals.
  int64_t missing = 0;
  bool is_mostly_dates = false;
  io::DecimalMark mark = io::DecimalMark::point;
  io::DateOrder order = io::DateOrder::day_first;
  std::array<bool, 2> words_are_values{};  ///< For each `MarkerWord`.
  bool quotes_text = false;                ///< As R does, so that NA is missing just where it has no quotes.
  std::optional<IntegerRange> integers{};
};

/// Sees every cell of a column, and then says how to read them.
class ColumnSurvey {
 public:
  ColumnSurvey(const ColumnRequest& request, const io::ReadOptions& options) : request_(request), options_(options) {}

  /// `bytes` is charged for what is remembered.
  void add(const TableRow& row, memory::Reservation& bytes);

  TableColumn conclude(std::string name, TableHabits& habits) const;

  /// About how much room the column's different texts take.
  size_t text_bytes() const { return text_bytes_; }

 private:
  struct Sighting {
    std::string cell;
    const std::string* file = nullptr;
    int64_t line = 0;

    void note(std::string_view text, const TableRow& row);
    std::string describe() const;
  };

  /// Two ways of reading cells, each of which fits some of them.
  struct Readings {
    std::array<int64_t, 2> fitting{};
    std::array<Sighting, 2> first_misfit;
    Sighting first_ambiguous;

    void add(std::optional<double> first, std::optional<double> second, std::string_view cell, const TableRow& row);
    size_t better() const { return fitting[1] > fitting[0] ? 1 : 0; }
    int64_t best() const { return fitting[better()]; }
    bool is_ambiguous() const { return fitting[0] == fitting[1] && first_ambiguous.file; }
  };

  /// Returns whether the cell is a number, a date or a time.
  bool add_value(std::string_view cell, const TableRow& row);
  void add_integer(std::string_view cell, double value, const TableRow& row);
  void add_text(std::string_view cell, memory::Reservation& bytes);
  bool is_text() const;
  void conclude_text(TableColumn& column, TableHabits& habits) const;
  void conclude_values(TableColumn& column, TableHabits& habits) const;

  const ColumnRequest& request_;
  const io::ReadOptions& options_;
  int64_t present_ = 0;
  int64_t times_ = 0;
  Readings numbers_;
  Readings dates_;
  Sighting first_other_than_time_;
  std::optional<IntegerRange> integers_ = IntegerRange();
  TruthTally truth_;
  std::unordered_set<size_t> hashes_;  // Of the different texts.
  size_t text_bytes_ = 0;
  int64_t open_ended_ = 0;  // Cells such as "5+".
  bool is_padded_ = false;  // With zeros in front.
  bool is_whole_ = true;
  bool are_codes_ = true;  // Short, and of letters and digits alone.
  bool are_quoted_ = true;
  bool has_seconds_ = false;
  bool has_empty_cells_ = false;
  std::array<bool, 2> has_word_{};
};

std::optional<double> parse_date_cell(std::string_view cell, io::DateOrder order, const io::ReadOptions& options);

/// Whether a cell of a column that has been surveyed holds no value.
bool is_missing(const TableRow& row, size_t index, const TableColumn& column, const io::ReadOptions& options);

}  // namespace spillway::formats
