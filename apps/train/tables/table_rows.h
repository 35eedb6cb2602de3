#pragma once

#include <functional>

#include "datasets/tables/table.h"

namespace spillway {

/// The rows of a table that are used, in the order in which they are.
class TableRows {
 public:
  /// Keeps all of them.
  TableRows(int64_t rows, Host& host) : host_(host), rows_(rows) {}

  int64_t count() const { return rows_; }
  std::shared_ptr<ArrayReader> of(std::shared_ptr<ArrayReader> array) const;

  /// Calls `visitor(row, cells)` for each.
  void visit(const Table& table, const std::vector<size_t>& columns,
             const std::function<void(int64_t, const double*)>& visitor) const;

  /// Once, and first. Returns how many it left out.
  int64_t drop_incomplete(const Table& table, const std::vector<size_t>& columns);

  /// Turns them round if the newest is first. Throws `InputError` if they are in no order.
  void order_by_time(const Table& table, size_t dates);

 private:
  Host& host_;
  int64_t rows_;
  std::vector<Range> kept_;  // Empty for all.
  bool reversed_ = false;
};

}  // namespace spillway
