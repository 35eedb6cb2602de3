#pragma once

#include <functional>
#include <span>
#include <string>

#include "engine/core/shape.h"

#include "apps/train/model_card.h"
#include "datasets/images/image_folder.h"

namespace spillway {

/// What a row of `predict`'s output is.
enum class Answer : uint8_t {
  top_class,      ///< A class number and its probability.
  yes_or_no,      ///< The probability of class 1.
  probabilities,  ///< One for each output.
  quantities,
  logits,
};

/// Turns rows of floats into CSV or npy.
class AnswerWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  /// `images` is null unless they are what the rows are for. The header goes out with the first row.
  AnswerWriter(Answer answer, bool as_npy, int64_t rows, const ModelCard& card, const ImageFolder* images, Sink sink);

  void write_row(std::span<const float> values);

 private:
  bool has_labels() const { return answer_ == Answer::top_class || answer_ == Answer::yes_or_no; }
  std::string csv_header(int64_t outputs) const;

  Answer answer_;
  bool as_npy_;
  const std::vector<std::string>& classes_;
  const ImageFolder* images_;
  size_t row_ = 0;
  Sink sink_;
  std::string pending_;
};

}  // namespace spillway
