#include "apps/jobs/train/tables/table_rows.h"

#include <cmath>
#include <utility>

#include "datasets/labels/dates.h"
#include "datasets/loader/derived_rows.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

std::shared_ptr<io::ArrayReader> TableRows::of(std::shared_ptr<io::ArrayReader> array) const {
  const io::ReadCosts costs{.seekable = array->costs().seekable};
  if (!kept_.empty()) array = loader::select_rows(std::move(array), kept_, costs);
  return reversed_ ? loader::reverse_rows(std::move(array)) : array;
}

void TableRows::visit(const formats::TableColumns& table, const std::vector<size_t>& columns,
                      const RowVisitor& visitor) const {
  visit(*of(table.cells(columns)), visitor);
}

void TableRows::visit(io::ArrayReader& array, const RowVisitor& visitor) const {
  const int64_t width = array.info().row_elements();
  loader::scan(array, host_, [&](Range rows, ConstBytes cells) {
    for (int64_t row = 0; row < rows.count; ++row)
      visitor(rows.first + row, reinterpret_cast<const double*>(cells.data()) + row * width);
  });
}

int64_t TableRows::drop_incomplete(io::ArrayReader& array) {
  std::vector<Range> runs;
  int64_t dropped = 0;
  visit(array, [&](int64_t row, const double* cells) {
    if (std::any_of(cells, cells + array.info().row_elements(), [](double cell) { return std::isnan(cell); })) {
      ++dropped;
    } else if (runs.empty() || runs.back().end() < row) {
      runs.push_back({row, 1});
    } else {
      ++runs.back().count;
    }
  });
  if (runs.empty()) refuse("no row of {} has a value; name another column", array.info().label);
  if (dropped > 0) kept_ = std::move(runs);
  rows_ -= dropped;
  return dropped;
}

void TableRows::order_by_time(const formats::TableColumns& table, const std::vector<size_t>& columns,
                              const std::function<double(const double*)>& seconds, double period) {
  double before = NAN;
  double direction = 0;
  visit(table, columns, [&](int64_t /*row*/, const double* cells) {
    const double date = seconds(cells);
    if (std::isnan(date)) return;
    const double step = std::remainder(date - std::exchange(before, date), period);
    if (step == 0 || step * direction < 0) {
      refuse(
          "``lookback`` needs one row for each time, in order, but in {} the '{}' of {} is {}; sort the table by it, "
          "with one series in a file",
          table.label(), table[columns[0]].name, labels::format_date(date), step == 0 ? "repeated" : "out of order");
    }
    if (!std::isnan(step)) direction = step;
  });
  reversed_ = direction < 0;
}

}  // namespace spillway::jobs
