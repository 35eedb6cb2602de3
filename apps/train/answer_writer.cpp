#include "apps/train/answer_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "datasets/formats/npy.h"

namespace spillway {

AnswerWriter::AnswerWriter(Answer answer, bool as_npy, int64_t rows, int64_t outputs, Sink sink)
    : answer_(answer), as_npy_(as_npy), sink_(std::move(sink)) {
  if (!as_npy) {
    pending_ = csv_header(outputs);
  } else {
    pending_ = has_labels() ? npy_header({rows}, ElementType::i64) : npy_header({rows, outputs}, ElementType::f32);
  }
}

std::string AnswerWriter::csv_header(int64_t outputs) const {
  if (has_labels()) return "label,probability\n";
  std::string name = answer_ == Answer::logits ? "logit" : "prediction";
  if (answer_ == Answer::probabilities) name = "probability";
  if (outputs == 1) return name + "\n";
  std::string header;
  for (int64_t output = 0; output < outputs; ++output) header += fmt::format("{}_{},", name, output);
  header.back() = '\n';
  return header;
}

void AnswerWriter::write_row(std::span<const float> values) {
  if (has_labels()) {
    const bool is_class = answer_ == Answer::top_class;
    const int64_t label = is_class ? static_cast<int64_t>(values[0]) : int64_t{values[0] > 0.5F};
    const float probability = is_class ? values[1] : std::max(values[0], 1 - values[0]);
    pending_ += as_npy_ ? std::string(reinterpret_cast<const char*>(&label), sizeof label)
                        : fmt::format("{},{}\n", label, probability);
  } else if (as_npy_) {
    pending_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  } else {
    for (const float value : values) fmt::format_to(std::back_inserter(pending_), "{},", value);
    pending_.back() = '\n';
  }
  sink_(pending_);
  pending_.clear();
}

}  // namespace spillway
