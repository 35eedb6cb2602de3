// What a model learns about its tables before training.

#include <fmt/format.h>
#include <cmath>

#include "apps/jobs/train/card/moments.h"
#include "apps/jobs/train/tables/categories.h"
#include "apps/jobs/train/tables/table_samples.h"
#include "apps/jobs/train/tables/target_copies.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"

namespace spillway::jobs {
namespace {

/// More would be a name or a note, and each costs an input.
constexpr size_t kMostFeatureCategories = 200;

/// Null for a column that is worth learning from.
const char* why_useless(const formats::TableColumn& column, int64_t rows, const ModelCard& card) {
  if (column.missing == rows) return "empty";
  if (column.kind != formats::TableColumn::Kind::text) return nullptr;
  const size_t categories = Categories(card, column.spellings).names.size();
  const bool all_differ = categories > formats::kFewCategories && std::cmp_equal(categories, rows - column.missing);
  return !column.keeps_text || all_differ || categories > kMostFeatureCategories ? "too many different texts" : nullptr;
}

std::vector<std::string> those_seen(const std::vector<std::string>& spellings, const std::vector<bool>& seen) {
  std::vector<std::string> found;
  for (size_t at = 0; at < seen.size(); ++at) {
    if (seen[at]) found.push_back(spellings[at]);
  }
  return found;
}

Feature feature_for(const std::string& name, const RunningMoments& moments, NormalizeMode mode) {
  if (mode == NormalizeMode::none) return {name, {}, moments.mean};
  if (mode == NormalizeMode::unit && moments.count > 0)
    return {name, {}, moments.mean, moments.least, positive_or_one(moments.greatest - moments.least)};
  return {name, {}, moments.mean, moments.mean, positive_or_one(std::sqrt(moments.variance()))};
}

}  // namespace

std::vector<size_t> TableSamples::choose_features(const ModelCard& card) const {
  std::vector<size_t> chosen = lookback_ > 0 ? y_.columns : std::vector<size_t>();
  std::vector<std::string> left_out;
  const std::set<size_t> copies = x_.are_chosen || y_.table == x_.table || card.version == 1
                                      ? std::set<size_t>()
                                      : find_target_copies(x_, y_, rows_, job_.host());
  for (const size_t place : x_.columns) {
    const formats::TableColumn& column = input(place);
    const char* reason = x_.are_chosen ? nullptr : why_useless(column, x_.table->rows(), card);
    if (!reason && copies.contains(place)) reason = "the same as the target";
    if (reason) {
      left_out.push_back(fmt::format("'{}' ({})", column.name, reason));
      continue;
    }
    x_.table->require_cells(place);
    const bool is_clock = time_ && time_->columns[0] == place && !time_->is_input_too;
    if (lookback_ == 0 || (column.kind != formats::TableColumn::Kind::date && !is_clock)) chosen.push_back(place);
  }
  if (!left_out.empty())
    job_.reporter().note(
        fmt::format("leaving out the column{} {}", left_out.size() == 1 ? "" : "s", list_names(left_out)));
  return chosen;
}

std::vector<std::string> TableSamples::categories_of(const ModelCard& card, const std::string& column,
                                                     const std::vector<std::string>& spellings) const {
  Categories found(card, spellings);
  if (!found.merged.empty()) {
    job_.reporter().note(fmt::format("in '{}', merging the spellings {}; ``letter-case=keep`` would keep case apart",
                                     column, list_names(found.merged)));
  }
  if (!found.apart.empty()) {
    job_.reporter().note(fmt::format("in '{}', keeping apart the spellings {}; ``letter-case=merge`` would merge them",
                                     column, list_names(found.apart)));
  }
  for (const std::string& name : found.names) {
    if (!formats::is_missing(name) || card.schema.na_values) continue;
    job_.reporter().note(
        fmt::format("in '{0}', '{1}' counts as a value; ``na-values={1}`` would make it a missing one", column, name));
  }
  return std::move(found.names);
}

void TableSamples::design_inputs(ModelCard& card, NormalizeMode mode, const std::vector<Range>& fitted) const {
  Schema& schema = card.schema;
  const bool keeps_features = !schema.features.empty();
  const std::vector<size_t> columns = keeps_features ? x_.columns : choose_features(card);
  if (columns.empty()) refuse_without_inputs(x_.table->label());
  std::vector<RunningMoments> moments(columns.size());
  auto seen = collect(columns, [&](size_t place) { return std::vector<bool>(input(place).spellings.size()); });
  std::vector<double> before;
  RunningMoments changes;
  rows_.visit(*x_.table, columns, [&](int64_t row, const double* cells) {
    if (!loader::lies_in(fitted, row)) return;
    for (size_t i = 0; i < columns.size(); ++i) {
      moments[i].add(cells[i]);
      if (!seen[i].empty() && !std::isnan(cells[i])) seen[i][static_cast<size_t>(cells[i])] = true;
    }
    for (size_t i = 0; i < before.size(); ++i) changes.add(cells[i] - before[i]);
    if (lookback_ > 0) before.assign(cells, cells + y_.columns.size());
  });
  schema.features.resize(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const formats::TableColumn& column = input(columns[i]);
    if (!column.keeps_text) {
      schema.features[i] = feature_for(column.name, moments[i], mode);
      schema.features[i].holds = describe_values(column);
    } else if (!keeps_features) {
      // An input that no row of training sets would keep its random weights.
      const bool takes_all = card.version == 1 || moments[i].count == 0;
      schema.features[i] = {
          column.name,
          categories_of(card, column.name, takes_all ? column.spellings : those_seen(column.spellings, seen[i]))};
    }
  }
  schema.target_spread = positive_or_one(std::sqrt(changes.variance() + changes.mean * changes.mean));
  card.sample_shape = {std::max<int64_t>(lookback_, 1) * schema.width()};
}

std::vector<std::string> TableSamples::find_classes(const ModelCard& card) const {
  const std::vector<const formats::TableColumn*> columns = target_columns();
  if (columns.size() != 1 || !columns[0]->keeps_text) return {};
  return categories_of(card, columns[0]->name, columns[0]->spellings);
}

bool TableSamples::has_only_classes_of(const ModelCard& card) const {
  const std::vector<const formats::TableColumn*> columns = target_columns();
  if (columns.size() != 1) return false;
  const CategoryIndex index(card, card.classes);
  if (columns[0]->keeps_text)
    return std::ranges::all_of(columns[0]->spellings, [&](const std::string& text) { return index.find(text) >= 0; });
  bool are_known = true;
  loader::scan_values(*rows_.of(y_.array), job_.host(), [&](int64_t /*row*/, std::span<const double> cell) {
    are_known = are_known && index.find(cell[0]) >= 0;
  });
  return are_known;
}

}  // namespace spillway::jobs
