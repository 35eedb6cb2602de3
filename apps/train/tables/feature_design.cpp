// What a model learns about its tables before training.

#include <fmt/format.h>
#include <cmath>

#include "apps/train/tables/table_samples.h"
#include "engine/core/text.h"

namespace spillway {
namespace {

/// More would be a name or a note, and each costs an input.
constexpr size_t kMostFeatureCategories = 200;

/// Welford's running mean and spread, without missing values.
struct RunningMoments {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double least = INFINITY;
  double greatest = -INFINITY;

  void add(double value) {
    if (!std::isfinite(value)) return;
    const double step = value - mean;
    mean += step / ++count;
    squares += step * (value - mean);
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  double variance() const { return count > 0 ? squares / count : 0; }
};

double positive_or_one(double spread) { return spread > 0 ? spread : 1; }

std::vector<std::string> sorted_categories(const TableColumn& column) {
  std::vector<std::string> sorted = column.categories;
  std::sort(sorted.begin(), sorted.end(),
            [](const std::string& a, const std::string& b) { return lower_case(a) < lower_case(b); });
  return sorted;
}

/// Null for a column that is worth learning from.
const char* why_useless(const TableColumn& column, int64_t rows) {
  constexpr size_t kFewCategories = 16;
  const size_t categories = column.categories.size();
  if (column.missing == rows) return "empty";
  const bool all_differ = categories > kFewCategories && std::cmp_equal(categories, rows - column.missing);
  return all_differ || categories > kMostFeatureCategories ? "too many different texts" : nullptr;
}

Feature feature_for(const TableColumn& column, const RunningMoments& moments, NormalizeMode mode) {
  if (column.kind == TableColumn::Kind::text) return {column.name, sorted_categories(column)};
  if (mode == NormalizeMode::none) return {column.name, {}, moments.mean};
  if (mode == NormalizeMode::unit && moments.count > 0)
    return {column.name, {}, moments.mean, moments.least, positive_or_one(moments.greatest - moments.least)};
  return {column.name, {}, moments.mean, moments.mean, positive_or_one(std::sqrt(moments.variance()))};
}

}  // namespace

std::vector<size_t> TableSamples::choose_features() const {
  const Table& table = *x_.table;
  std::vector<size_t> chosen = lookback_ > 0 ? y_.columns : std::vector<size_t>();
  std::vector<std::string> left_out;
  for (const size_t index : x_.columns.empty() ? table.named_columns() : x_.columns) {
    const TableColumn& column = table.columns()[index];
    if (y_.table == x_.table && std::count(y_.columns.begin(), y_.columns.end(), index) > 0) {
      if (x_.columns.empty() || lookback_ > 0) continue;
      throw InputError(fmt::format("'{}' is both an input and a target; leave it out of --x", column.name));
    }
    if (const char* reason = x_.columns.empty() ? why_useless(column, table.rows()) : nullptr) {
      left_out.push_back(fmt::format("'{}' ({})", column.name, reason));
    } else if (column.kind == TableColumn::Kind::unusable) {
      throw InputError(column.fault);
    } else if (column.kind != TableColumn::Kind::date || lookback_ == 0) {
      chosen.push_back(index);
    }
  }
  if (!left_out.empty())
    job_.console().note(
        fmt::format("leaving out the column{} {}", left_out.size() == 1 ? "" : "s", list_names(left_out)));
  if (chosen.empty())
    throw InputError(table.label() + " has no other column to learn from; for a time series, add --lookback N");
  return chosen;
}

void TableSamples::design(ModelCard& card, NormalizeMode mode, double held_out_share) const {
  Schema& schema = card.schema;
  schema.lookback = lookback_;
  for (const size_t index : y_.columns) {
    const TableColumn& column = y_.table->columns()[index];
    schema.targets.push_back(column.name);
    if (column.kind != TableColumn::Kind::text) continue;
    if (y_.columns.size() > 1 || lookback_ > 0)
      throw InputError(
          fmt::format("'{}' holds text, which can be a target only by itself and without --lookback", column.name));
    card.classes = sorted_categories(column);
  }
  if (!x_.table) {
    card.sample_shape = x_.array->info().row_shape();
    return;
  }
  const std::vector<size_t> columns = choose_features();
  // Nothing is learnt from the part of a series that is forecast.
  const auto known =
      static_cast<int64_t>(static_cast<double>(rows_.count()) * (lookback_ > 0 ? 1 - held_out_share : 1));
  std::vector<RunningMoments> moments(columns.size());
  std::vector<double> before;
  RunningMoments changes;
  rows_.visit(*x_.table, columns, [&](int64_t row, const double* cells) {
    if (row >= known) return;
    for (size_t i = 0; i < columns.size(); ++i) moments[i].add(cells[i]);
    for (size_t i = 0; i < before.size(); ++i) changes.add(cells[i] - before[i]);
    if (lookback_ > 0) before.assign(cells, cells + y_.columns.size());
  });
  for (size_t i = 0; i < columns.size(); ++i)
    schema.features.push_back(feature_for(x_.table->columns()[columns[i]], moments[i], mode));
  schema.target_spread = positive_or_one(std::sqrt(changes.variance() + changes.mean * changes.mean));
  card.sample_shape = {std::max<int64_t>(lookback_, 1) * schema.width()};
}

void TableSamples::design_target_scale(ModelCard& card) const {
  if (!y_.table || lookback_ > 0) return;
  if (!card.classes.empty())
    throw InputError(
        fmt::format("'{}' holds text, so its values are classes; leave out --loss mse", card.schema.targets[0]));
  std::vector<RunningMoments> moments(y_.columns.size());
  rows_.visit(*y_.table, y_.columns, [&](int64_t /*row*/, const double* cells) {
    for (size_t i = 0; i < moments.size(); ++i) moments[i].add(cells[i]);
  });
  double variance = 0;
  for (const RunningMoments& column : moments) {
    card.schema.target_means.push_back(column.mean);
    variance += column.variance() / static_cast<double>(moments.size());
  }
  card.schema.target_spread = positive_or_one(std::sqrt(variance));  // One for all, so that the loss is still the MSE.
}

bool TableSamples::has_whole_targets() const {
  return y_.table && std::all_of(y_.columns.begin(), y_.columns.end(),
                                 [&](size_t index) { return y_.table->columns()[index].is_whole; });
}

}  // namespace spillway
