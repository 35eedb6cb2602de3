#include "apps/train/tables/table_samples.h"

#include <fmt/format.h>
#include <cmath>

#include "apps/train/tables/derived_rows.h"
#include "datasets/formats/dates.h"
#include "engine/core/text.h"

namespace spillway {
namespace {

/// Finds the cells of a column among the categories that a model knows.
class CategoryMap {
 public:
  CategoryMap(const TableColumn& column, const std::vector<std::string>& known)
      : is_text_(column.kind == TableColumn::Kind::text) {
    for (size_t place = 0; place < known.size(); ++place) places_[lower_case(known[place])] = static_cast<int>(place);
    for (const std::string& category : column.categories) {
      if (by_cell_.emplace_back(find(category)) < 0) unknown_.push_back(category);
    }
  }

  /// -1 for one that is missing or unknown. In a few rows, categories may all look like numbers.
  int operator()(double cell) const {
    if (std::isnan(cell)) return -1;
    return is_text_ ? by_cell_[static_cast<size_t>(cell)] : find(fmt::format("{}", cell));
  }

  const std::vector<std::string>& unknown() const { return unknown_; }

 private:
  int find(const std::string& category) const {
    const auto found = places_.find(lower_case(category));
    return found == places_.end() ? -1 : found->second;
  }

  bool is_text_;
  std::map<std::string, int> places_;
  std::vector<int> by_cell_;
  std::vector<std::string> unknown_;
};

/// Makes one sample from `lookback` rows of the features' cells, or from one.
struct InputEncoder {
  Schema schema;
  std::vector<CategoryMap> categories{};

  void operator()(const double* cells, float* out) const {
    const size_t width = schema.features.size();
    const double* const last = cells + std::max<int64_t>(schema.lookback - 1, 0) * width;
    for (; cells <= last; cells += width) {
      for (size_t i = 0; i < width; out += schema.features[i++].width()) {
        const Feature& feature = schema.features[i];
        if (!feature.categories.empty()) {
          std::fill_n(out, feature.width(), 0.0F);
          if (const int place = categories[i](cells[i]); place >= 0) out[place] = 1;
        } else if (cells < last && i < schema.targets.size()) {
          *out = static_cast<float>((cells[i] - last[i]) /
                                    schema.target_spread);  // A series may wander far from its mean.
        } else {
          *out = static_cast<float>(((std::isnan(cells[i]) ? feature.filling : cells[i]) - feature.offset) /
                                    feature.divisor);
        }
      }
    }
  }
};

/// Reads single rows, from one thread.
auto row_reader(const std::shared_ptr<ArrayReader>& array) {
  return [array, workspace = std::make_shared<Mapping>(array->workspace_bytes(1))](int64_t row) {
    std::vector<double> cells(array->info().row_elements());
    array->read({row, 1}, std::as_writable_bytes(std::span(cells)), workspace->bytes());
    return cells;
  };
}

}  // namespace

TableSamples::TableSamples(Side x, Side y, int64_t lookback, bool drops_unlabelled, Job& job)
    : x_(std::move(x)), y_(std::move(y)), lookback_(lookback), job_(job), rows_(x_.array->info().rows(), job.host()) {
  if (lookback > 0 && (!x_.table || (y_.array && y_.table != x_.table))) {
    throw InputError(
        "--lookback takes the series and its targets from one table, as in --x prices.csv --y prices.csv:price");
  }
  if (const int64_t dropped =
          y_.table && (drops_unlabelled || lookback > 0) ? rows_.drop_incomplete(*y_.table, y_.columns) : 0;
      dropped > 0) {
    job.console().note(fmt::format("leaving out {} row{} of {} without a target", dropped, dropped == 1 ? "" : "s",
                                   y_.table->label()));
  }
  if (lookback == 0) return;
  if (const std::optional<size_t> dates = date_column()) rows_.order_by_time(*x_.table, *dates);
  if (rows_.count() < lookback + (y_.array ? 1 : 0)) {
    throw InputError(fmt::format("{} has {} rows, which is too few for a --lookback of {}; give a longer series",
                                 x_.table->label(), rows_.count(), lookback));
  }
}

std::optional<size_t> TableSamples::date_column() const {
  const std::vector<TableColumn>& columns = x_.table->columns();
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].kind == TableColumn::Kind::date) return index;
    if (columns[index].is_mostly_dates && !columns[index].fault.empty()) throw InputError(columns[index].fault);
  }
  return std::nullopt;
}

std::vector<size_t> TableSamples::find_features(const Schema& schema) const {
  std::vector<size_t> columns;
  std::vector<std::string> names;
  names.reserve(schema.features.size());
  for (const Feature& feature : schema.features) names.push_back(feature.name);
  for (const Feature& feature : schema.features) {
    const std::optional<size_t> index = x_.table ? x_.table->find(feature.name) : std::nullopt;
    if (!index)
      throw InputError(fmt::format("{} has no column '{}'; the model needs a table with {}", x_.array->info().label,
                                   feature.name, list_names(names)));
    const TableColumn& column = x_.table->columns()[*index];
    if (column.kind == TableColumn::Kind::unusable) throw InputError(column.fault);
    if (column.kind == TableColumn::Kind::text && feature.categories.empty()) {
      throw InputError(
          fmt::format("{}:{} holds text, such as '{:.40}', where the model was trained on numbers; correct it",
                      x_.table->label(), column.name, column.categories[0]));
    }
    columns.push_back(*index);
  }
  return columns;
}

std::shared_ptr<ArrayReader> TableSamples::inputs(const Schema& schema, int64_t count) const {
  if (schema.features.empty()) return rows_.of(x_.array);
  const std::vector<size_t> columns = find_features(schema);
  InputEncoder encoder{schema};
  for (size_t i = 0; i < columns.size(); ++i)
    encoder.categories.emplace_back(x_.table->columns()[columns[i]], schema.features[i].categories);
  const int64_t span = std::max<int64_t>(lookback_, 1);
  return derive_rows(rows_.of(x_.table->cells(columns)), span, count, span * schema.width(), std::move(encoder));
}

std::shared_ptr<ArrayReader> TableSamples::targets(const ModelCard& card, int64_t count) const {
  const Schema& schema = card.schema;
  std::shared_ptr<ArrayReader> stored = rows_.of(y_.array);
  const TableColumn column = y_.table ? y_.table->columns()[y_.columns[0]] : TableColumn();
  if (y_.table && (column.kind == TableColumn::Kind::text || !card.classes.empty())) {
    const CategoryMap classes(column, card.classes);
    if (!classes.unknown().empty()) {
      throw InputError(
          fmt::format("{} has the label '{}', which the training data lack; correct it, or leave those rows out",
                      stored->info().label, classes.unknown()[0]));
    }
    return derive_rows(stored, 1, count, 1, [classes](const double* cell, float* out) {
      *out = std::isnan(*cell) ? NAN : static_cast<float>(classes(*cell));
    });
  }
  if (lookback_ == 0 && schema.target_means.empty()) return stored;
  const int64_t width = stored->info().row_elements();
  if (!y_.table || width != std::ssize(schema.targets))
    throw InputError(
        fmt::format("the model predicts {}; give --y as those columns of a table", list_names(schema.targets)));
  return derive_rows(stored, lookback_ + 1, count, width, [schema, width](const double* cells, float* out) {
    const double* const now = cells + schema.lookback * width;
    const double* const base = schema.lookback > 0 ? now - width : schema.target_means.data();
    for (int64_t i = 0; i < width; ++i) out[i] = static_cast<float>((now[i] - base[i]) / schema.target_spread);
  });
}

Samples TableSamples::samples(const ModelCard& card) const {
  // Without targets, the last window gives a forecast beyond the end.
  const int64_t count = rows_.count() - lookback_ + (lookback_ > 0 && !y_.array ? 1 : 0);
  Samples found{inputs(card.schema, count)};
  if (y_.array) found.push_back(targets(card, count));
  return found;
}

void TableSamples::report_gaps(const ModelCard& card) const {
  const std::vector<size_t> columns = find_features(card.schema);
  std::vector<std::string> gaps;
  int64_t missing = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    const TableColumn& column = x_.table->columns()[columns[i]];
    const bool is_series = lookback_ > 0 && i < card.schema.targets.size();
    if (is_series && !y_.array && column.missing > 0)
      throw InputError(fmt::format("{}:{} has {} missing values; remove those rows", x_.table->label(), column.name,
                                   column.missing));
    if (column.missing > 0 && !is_series) {
      gaps.push_back(fmt::format("{} in '{}'", column.missing, column.name));
      missing += column.missing;
    }
    if (const CategoryMap map(column, card.schema.features[i].categories); !map.unknown().empty()) {
      job_.console().note(fmt::format("'{}' has values that the model has not seen, which count as missing: {}",
                                      column.name, list_names(map.unknown())));
    }
  }
  if (missing > 0)
    job_.console().note(fmt::format("filling {} missing cell{} of {} with the mean, or with no category: {}", missing,
                                    missing == 1 ? "" : "s", x_.table->label(), list_names(gaps)));
}

AnswerKey TableSamples::answer_key(const ModelCard& card) const {
  if (lookback_ == 0) return {};
  const Schema& schema = card.schema;
  std::vector<size_t> series = find_features(schema);
  series.resize(schema.targets.size());
  const int64_t last = lookback_ - 1;
  AnswerKey key{[read = row_reader(rows_.of(x_.table->cells(series))), last, spread = schema.target_spread](
                    int64_t row, std::span<float> outputs) {
                  const std::vector<double> before = read(row + last);
                  for (size_t i = 0; i < outputs.size(); ++i)
                    outputs[i] = static_cast<float>(before[i] + outputs[i] * spread);
                },
                "after_row", [last](int64_t row) { return std::to_string(row + last); }};
  if (const std::optional<size_t> dates = date_column()) {
    key.heading = "after";
    key.name = [read = row_reader(rows_.of(x_.table->cells({*dates}))), last](int64_t row) {
      const double date = read(row + last)[0];
      return std::isnan(date) ? "" : format_date(date);
    };
  }
  return key;
}

}  // namespace spillway
