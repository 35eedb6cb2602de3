#pragma once

#include <functional>
#include <span>
#include <string>

#include "engine/core/shape.h"

#include "apps/jobs/train/tables/table_samples.h"

namespace spillway::jobs {

/// What a row of `predict`'s output is.
enum class Answer : uint8_t {
  top_class,      ///< A class number and its probability.
  yes_or_no,      ///< The probability of class 1.
  all_classes,    ///< The probability of each class.
  both_classes,   ///< That of class 1, from which the other follows.
  probabilities,  ///< One for each output.
  quantities,
  logits,
};

/// Turns rows of floats into CSV or npy.
class AnswerWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  /// The header goes out with the first row.
  AnswerWriter(Answer answer, bool as_npy, int64_t rows, const ModelCard& card, AnswerKey key, Sink sink);

  void write_row(std::span<float> values);
  size_t least_bytes() const { return least_bytes_; }

 private:
  bool has_labels() const { return answer_ == Answer::top_class || answer_ == Answer::yes_or_no; }
  bool has_all_classes() const { return answer_ == Answer::all_classes || answer_ == Answer::both_classes; }
  int64_t width() const { return answer_ == Answer::both_classes ? 2 : card_.outputs; }
  std::string csv_header() const;
  std::string label_cells(int64_t label, float probability) const;

  Answer answer_;
  bool as_npy_;
  bool as_doubles_;
  const ModelCard& card_;
  AnswerKey key_;
  size_t least_bytes_;
  int64_t row_ = 0;
  Sink sink_;
  std::string pending_;
};

}  // namespace spillway::jobs
