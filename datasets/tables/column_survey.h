#pragma once

#include <array>
#include <string>
#include <vector>

#include "datasets/tables/text_options.h"

namespace spillway {

struct TableColumn {
  enum class Kind : uint8_t { number, date, text, unusable };

  std::string name;
  Kind kind = Kind::number;
  std::string fault{};                    ///< Why it is unusable, and the way out.
  bool is_whole = false;                  ///< Its numbers are written without decimals.
  std::vector<std::string> categories{};  ///< Of text, whose cells are stored as places in this list.
  int64_t missing = 0;
  bool is_mostly_dates = false;
  DecimalMark mark = DecimalMark::point;
  DateOrder order = DateOrder::day_first;
};

/// Sees every cell of a column, and then says how to read them.
class ColumnSurvey {
 public:
  void add(const std::string& cell, const std::string& file, int64_t line);

  /// The mark that its numbers cannot do without, if any.
  std::optional<DecimalMark> proven_mark() const;

  /// `mark` and `order` are for cells that could be read either way.
  TableColumn conclude(const std::string& name, std::optional<DecimalMark> mark, std::optional<DateOrder> order) const;

 private:
  /// Two ways of reading cells, each of which fits some of them.
  struct Readings {
    std::array<int64_t, 2> fitting{};
    std::array<std::string, 2> first_misfit;
    std::string first_ambiguous;

    template <class Describe>
    void add(std::optional<double> first, std::optional<double> second, Describe describe);
    size_t better() const { return fitting[1] > fitting[0] ? 1 : 0; }
    bool is_ambiguous() const { return fitting[0] == fitting[1] && !first_ambiguous.empty(); }
  };

  int64_t present_ = 0;
  int64_t missing_ = 0;
  bool is_whole_ = true;
  Readings numbers_;
  Readings dates_;
};

}  // namespace spillway
