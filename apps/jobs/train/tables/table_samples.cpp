#include "apps/jobs/train/tables/table_samples.h"

#include <cmath>

#include "apps/jobs/train/tables/categories.h"
#include "datasets/labels/dates.h"
#include "datasets/loader/derived_rows.h"
#include "engine/core/refusal.h"
#include "engine/core/units.h"

namespace spillway::jobs {
namespace {

/// In the card, in its copies and as JSON.
size_t bytes_of_features(const Side& inputs) {
  constexpr size_t kBytesOfFeature = 1280;
  constexpr size_t kBytesOfCategory = 128;
  size_t bytes = inputs.columns.size() * kBytesOfFeature;
  for (size_t i = 0; inputs.table && i < inputs.columns.size(); ++i)
    bytes += (*inputs.table)[inputs.columns[i]].spellings.size() * kBytesOfCategory;
  return bytes;
}

/// Finds the cells of a column of text among the categories that a model knows.
class CategoryMap {
 public:
  CategoryMap(const ModelCard& card, const formats::TableColumn& column, const std::vector<std::string>& known) {
    if (column.spellings.empty()) return;
    const CategoryIndex index(card, known);
    for (const std::string& spelling : column.spellings) {
      if (by_cell_.emplace_back(index.find(spelling)) < 0) unknown_.push_back(spelling);
    }
  }

  /// -1 for one that is missing or unknown.
  int operator()(double cell) const { return std::isnan(cell) ? -1 : by_cell_[static_cast<size_t>(cell)]; }

  const std::vector<std::string>& unknown() const { return unknown_; }

 private:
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
auto row_reader(const std::shared_ptr<io::ArrayReader>& array) {
  return [array, workspace = std::make_shared<memory::Mapping>(array->workspace_bytes(1))](int64_t row) {
    std::vector<double> cells(array->info().row_elements());
    array->read({row, 1}, std::as_writable_bytes(std::span(cells)), workspace->bytes());
    return cells;
  };
}

}  // namespace

const char* describe_values(const formats::TableColumn& column) {
  if (column.kind == formats::TableColumn::Kind::date) return "dates";
  return column.kind == formats::TableColumn::Kind::time_of_day ? "times of day" : "numbers";
}

TableSamples::TableSamples(Side x, Side y, const Schema& schema, bool drops_unlabelled, Job& job)
    : x_(std::move(x)),
      y_(std::move(y)),
      lookback_(schema.lookback),
      job_(job),
      rows_(x_.array->info().rows(), job.host()),
      feature_bytes_(job.host().ram, bytes_of_features(x_), "the columns of a table") {
  if (lookback_ > 0 && (!x_.table || (y_.array && y_.table != x_.table))) {
    refuse(
        "``lookback`` takes the series and its targets from one table, as in ``x=prices.csv`` ``y=prices.csv:price``");
  }
  if (const int64_t dropped = y_.table && (drops_unlabelled || lookback_ > 0) ? rows_.drop_incomplete(*y_.array) : 0;
      dropped > 0) {
    job.reporter().note(
        fmt::format("leaving out {} of {} without a target", counted(dropped, "row"), y_.table->label()));
  }
  if (lookback_ == 0) return;
  std::vector<size_t> series = y_.columns;
  if (!schema.features.empty())
    series.insert(series.end(), x_.columns.data(), x_.columns.data() + schema.targets.size());
  time_ = find_series_time(x_, series, rows_);
  if (time_) rows_.order_by_time(*x_.table, time_->columns, time_->seconds, time_->period);
  if (time_ && !time_->spelling.empty()) {
    job.reporter().note(
        fmt::format("taking '{}' for the time of each row, as {}", input(time_->columns[0]).name, time_->spelling));
  }
  if (rows_.is_reversed())
    job.reporter().note(fmt::format("by '{}', the newest row is first", input(time_->columns[0]).name));
  if (rows_.count() < lookback_ + (y_.array ? 1 : 0)) {
    refuse("{} has {} rows, which is too few for a ``lookback`` of {}; give a longer series", x_.table->label(),
           rows_.count(), lookback_);
  }
}

std::vector<const formats::TableColumn*> TableSamples::target_columns() const {
  return collect(y_.columns, [&](size_t place) { return &(*y_.table)[place]; });
}

std::vector<size_t> TableSamples::find_features(const Schema& schema) const {
  if (schema.features.empty()) return {};
  const formats::Table& table = x_.table->table();
  std::unordered_map<std::string, size_t> places;
  for (const size_t place : x_.columns) places.emplace(input(place).name, place);
  for (size_t i = 0; lookback_ > 0 && i < y_.columns.size(); ++i)
    places.emplace(input(y_.columns[i]).name, y_.columns[i]);
  std::vector<size_t> columns;
  for (const Feature& feature : schema.features) {
    const size_t place = columns.emplace_back(places.at(table.name(table.find(feature.name).value())));
    if (const formats::TableColumn& column = input(place);
        column.kind == formats::TableColumn::Kind::text && feature.categories.empty()) {
      refuse("{}:{} holds text, such as '{}', where the model was trained on numbers; correct it", table.label(),
             column.name, column.fault);
    }
    x_.table->require_cells(place);
    if (const formats::TableColumn& column = input(place);
        feature.categories.empty() && !feature.holds.empty() && !table.options().as_version_1 &&
        column.missing < x_.table->rows() && feature.holds != describe_values(column)) {
      refuse("{}:{} holds {}, where the model was trained on {}; write it as in training", table.label(), column.name,
             describe_values(column), feature.holds);
    }
  }
  return columns;
}

std::shared_ptr<io::ArrayReader> TableSamples::inputs(const ModelCard& card, int64_t count) const {
  const Schema& schema = card.schema;
  if (schema.features.empty()) return rows_.of(x_.array);
  const std::vector<size_t> columns = find_features(schema);
  InputEncoder encoder{schema};
  for (size_t i = 0; i < columns.size(); ++i)
    encoder.categories.emplace_back(card, input(columns[i]), schema.features[i].categories);
  const int64_t span = std::max<int64_t>(lookback_, 1);
  return loader::derive_rows(rows_.of(x_.table->cells(columns)), span, count, span * schema.width(),
                             std::move(encoder));
}

std::shared_ptr<io::ArrayReader> TableSamples::targets(const ModelCard& card, int64_t count) const {
  const Schema& schema = card.schema;
  std::shared_ptr<io::ArrayReader> stored = rows_.of(y_.array);
  if (y_.columns.size() == 1 && !card.classes.empty()) {
    const formats::TableColumn& column = *target_columns()[0];
    const CategoryMap classes(card, column, card.classes);
    if (!classes.unknown().empty()) {
      refuse("{} has the label '{}', which the training data lack; correct it, or leave those rows out",
             stored->info().label, classes.unknown()[0]);
    }
    const auto number_class = [classes, index = CategoryIndex(card, card.classes), is_text = column.keeps_text](
                                  const double* cell, float* out) {
      *out = std::isnan(*cell) ? NAN : static_cast<float>(is_text ? classes(*cell) : index.find(*cell));
    };
    return loader::derive_rows(stored, 1, count, 1, number_class);
  }
  if (lookback_ == 0) return stored;
  const int64_t width = stored->info().row_elements();
  if (width != std::ssize(schema.targets))
    refuse("the model predicts {}; give ``y`` as those columns of a table", list_names(schema.targets));
  const auto change = [lookback = lookback_, spread = schema.target_spread, width](const double* cells, float* out) {
    const double* const now = cells + lookback * width;
    for (int64_t i = 0; i < width; ++i) out[i] = static_cast<float>((now[i] - now[i - width]) / spread);
  };
  return loader::derive_rows(stored, lookback_ + 1, count, width, change);
}

Samples TableSamples::samples(const ModelCard& card) const {
  Samples found{inputs(card, count())};
  if (y_.array) found.push_back(targets(card, count()));
  return found;
}

void TableSamples::report_gaps(const ModelCard& card) const {
  const std::vector<size_t> columns = find_features(card.schema);
  std::vector<std::string> gaps;
  int64_t missing = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    const formats::TableColumn& column = input(columns[i]);
    const bool is_series = lookback_ > 0 && i < card.schema.targets.size();
    if (is_series && !y_.array && column.missing > 0)
      refuse("{}:{} has {} missing values; remove those rows", x_.table->label(), column.name, column.missing);
    if (column.missing > 0 && !is_series) {
      gaps.push_back(fmt::format("{} in '{}'", column.missing, column.name));
      missing += column.missing;
    }
    if (const CategoryMap map(card, column, card.schema.features[i].categories); !map.unknown().empty()) {
      job_.reporter().note(fmt::format("'{}' has values that the model has not seen, which count as missing: {}",
                                       column.name, list_names(map.unknown())));
    }
  }
  if (missing > 0)
    job_.reporter().note(fmt::format("filling {} of {} with the mean, or with no category: {}",
                                     counted(missing, "missing cell"), x_.table->label(), list_names(gaps)));
}

AnswerKey TableSamples::answer_key(const ModelCard& card) const {
  const Schema& schema = card.schema;
  std::vector<size_t> series = find_features(schema);
  series.resize(schema.targets.size());
  const int64_t last = lookback_ - 1;
  AnswerKey key{[read = row_reader(rows_.of(x_.table->cells(series))), last, spread = schema.target_spread](
                    int64_t row, std::span<double> outputs) {
                  const std::vector<double> before = read(row + last);
                  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = before[i] + outputs[i] * spread;
                },
                "after_row", [last](int64_t row) { return std::to_string(row + last); }};
  if (time_ && time_->has_dates) {
    key.heading = "after";
    key.name = [read = row_reader(rows_.of(x_.table->cells(time_->columns))), last,
                seconds = time_->seconds](int64_t row) {
      const double date = seconds(read(row + last).data());
      return std::isnan(date) ? "" : labels::format_date(date);
    };
  }
  return key;
}

}  // namespace spillway::jobs
