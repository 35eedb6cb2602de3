#pragma once

#include "apps/jobs/train/tables/series_time.h"

namespace spillway::jobs {

/// Inputs, then targets if there are any, and then the lengths of rows of tokens that may end in padding.
using Samples = std::vector<std::shared_ptr<io::ArrayReader>>;

/// Turns the model's outputs for a sample into the user's units, and names the sample.
struct AnswerKey {
  std::function<void(int64_t row, std::span<double> outputs)> restore{};
  std::string heading{};
  std::function<std::string(int64_t row)> name{};
};

/// "numbers", "dates" or "times of day"
const char* describe_values(const formats::TableColumn& column);

/// Samples of which the inputs, the targets or both are columns of tables. Every failure is an `InputError`.
class TableSamples {
 public:
  /// With `drops_unlabelled`, rows without a target are left out.
  TableSamples(Side x, Side y, const Schema& schema, bool drops_unlabelled, Job& job);

  /// Of the table, which a series has more of than samples.
  int64_t rows() const { return rows_.count(); }
  /// Without targets, the last window of a series gives a forecast beyond its end.
  int64_t count() const { return rows() - lookback_ + (lookback_ > 0 && !y_.array ? 1 : 0); }
  bool has_features() const { return x_.table != nullptr; }
  /// Those of a table; none for an array.
  std::vector<const formats::TableColumn*> target_columns() const;

  /// Sets the card's sample shape and features. It keeps features that it has, and learns others from `fitted` rows.
  void design_inputs(ModelCard& card, NormalizeMode mode, const std::vector<Range>& fitted) const;
  /// The classes of a target that is text.
  std::vector<std::string> find_classes(const ModelCard& card) const;
  /// Whether every target is among the card's classes.
  bool has_only_classes_of(const ModelCard& card) const;

  /// Quantities are not yet scaled, except in a series.
  Samples samples(const ModelCard& card) const;
  /// Tells the user of cells that are filled in.
  void report_gaps(const ModelCard& card) const;
  /// For a series.
  AnswerKey answer_key(const ModelCard& card) const;

 private:
  const formats::TableColumn& input(size_t place) const { return (*x_.table)[place]; }
  std::vector<size_t> choose_features(const ModelCard& card) const;
  std::vector<std::string> categories_of(const ModelCard& card, const std::string& column,
                                         const std::vector<std::string>& spellings) const;
  std::vector<size_t> find_features(const Schema& schema) const;
  std::shared_ptr<io::ArrayReader> inputs(const ModelCard& card, int64_t count) const;
  std::shared_ptr<io::ArrayReader> targets(const ModelCard& card, int64_t count) const;

  Side x_;
  Side y_;
  int64_t lookback_;
  Job& job_;
  TableRows rows_;
  std::optional<SeriesTime> time_;
  memory::Reservation feature_bytes_;
};

}  // namespace spillway::jobs
