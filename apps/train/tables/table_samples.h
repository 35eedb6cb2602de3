#pragma once

#include "apps/job/job.h"
#include "apps/train/card/model_card.h"
#include "apps/train/tables/table_rows.h"

namespace spillway {

/// Inputs, then targets if there are any.
using Samples = std::vector<std::shared_ptr<ArrayReader>>;

/// What `--x` or `--y` names: an array, columns of a table, or nothing.
struct Side {
  std::shared_ptr<StoredArray> array{};
  std::shared_ptr<const Table> table{};
  std::vector<size_t> columns{};  ///< Empty for inputs where none are named.
};

/// Turns the model's outputs for a sample into the user's units, and names the sample.
struct AnswerKey {
  std::function<void(int64_t row, std::span<float> outputs)> restore{};
  std::string heading{};
  std::function<std::string(int64_t row)> name{};
};

/// Samples of which the inputs, the targets or both are columns of tables. Every failure is an `InputError`.
class TableSamples {
 public:
  /// With `drops_unlabelled`, rows without a target are left out.
  TableSamples(Side x, Side y, int64_t lookback, bool drops_unlabelled, Job& job);

  /// Chooses the features, and sets the card's sample shape, schema and classes.
  void design(ModelCard& card, NormalizeMode mode, double held_out_share) const;
  /// For a card whose loss turns out to be MSE.
  void design_target_scale(ModelCard& card) const;

  /// Whether the targets are written as whole numbers.
  bool has_whole_targets() const;

  Samples samples(const ModelCard& card) const;
  /// Tells the user of cells that are filled in.
  void report_gaps(const ModelCard& card) const;
  AnswerKey answer_key(const ModelCard& card) const;

 private:
  std::vector<size_t> choose_features() const;
  std::vector<size_t> find_features(const Schema& schema) const;
  std::optional<size_t> date_column() const;
  std::shared_ptr<ArrayReader> inputs(const Schema& schema, int64_t count) const;
  std::shared_ptr<ArrayReader> targets(const ModelCard& card, int64_t count) const;

  Side x_;
  Side y_;
  int64_t lookback_;
  Job& job_;
  TableRows rows_;
};

}  // namespace spillway
