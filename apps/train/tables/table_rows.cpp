#include "apps/train/tables/table_rows.h"

#include <fmt/format.h>
#include <cmath>
#include <utility>

#include "apps/train/tables/derived_rows.h"
#include "datasets/formats/dates.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
#include "engine/core/error.h"

namespace spillway {

std::shared_ptr<ArrayReader> TableRows::of(std::shared_ptr<ArrayReader> array) const {
  if (!kept_.empty()) array = select_rows(std::move(array), kept_);
  return reversed_ ? reverse_rows(std::move(array)) : array;
}

void TableRows::visit(const Table& table, const std::vector<size_t>& columns,
                      const std::function<void(int64_t, const double*)>& visitor) const {
  scan(*of(table.cells(columns)), host_, [&](Range rows, ConstBytes cells) {
    for (int64_t row = 0; row < rows.count; ++row)
      visitor(rows.first + row, reinterpret_cast<const double*>(cells.data()) + row * columns.size());
  });
}

int64_t TableRows::drop_incomplete(const Table& table, const std::vector<size_t>& columns) {
  std::vector<Range> runs;
  int64_t dropped = 0;
  visit(table, columns, [&](int64_t row, const double* cells) {
    if (std::any_of(cells, cells + columns.size(), [](double cell) { return std::isnan(cell); })) {
      ++dropped;
    } else if (runs.empty() || runs.back().end() < row) {
      runs.push_back({row, 1});
    } else {
      ++runs.back().count;
    }
  });
  if (runs.empty())
    throw InputError(fmt::format("no row of {} has a value in '{}'; name another column", table.label(),
                                 table.columns()[columns[0]].name));
  if (dropped > 0) kept_ = std::move(runs);
  rows_ -= dropped;
  return dropped;
}

void TableRows::order_by_time(const Table& table, size_t dates) {
  double before = NAN;
  double direction = 0;
  visit(table, {dates}, [&](int64_t /*row*/, const double* date) {
    if (std::isnan(*date)) return;
    const double step = *date - std::exchange(before, *date);
    if (step == 0 || step * direction < 0) {
      throw InputError(fmt::format(
          "--lookback needs one row for each time, in order, but in {} the '{}' of {} is {}; sort the table by it, "
          "with one series in a file",
          table.label(), table.columns()[dates].name, format_date(*date), step == 0 ? "repeated" : "out of order"));
    }
    if (!std::isnan(step)) direction = step;
  });
  reversed_ = direction < 0;
}

}  // namespace spillway
