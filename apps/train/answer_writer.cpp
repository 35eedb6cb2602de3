#include "apps/train/answer_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "datasets/formats/npy.h"

namespace spillway {

namespace {

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// Still the same path, but not one that a spreadsheet would take for a formula.
std::string harmless_path(const std::string& name) { return name.find_first_of("=+-@\t\r") == 0 ? "./" + name : name; }

}  // namespace

AnswerWriter::AnswerWriter(Answer answer, bool as_npy, int64_t rows, const ModelCard& card, const ImageFolder* images,
                           Sink sink)
    : answer_(answer),
      as_npy_(as_npy),
      classes_(card.classes),
      images_(as_npy ? nullptr : images),
      sink_(std::move(sink)) {
  const int64_t outputs = card.outputs;
  if (!as_npy) {
    pending_ = (images ? "file," : "") + csv_header(outputs);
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
  if (images_) pending_ += csv_cell(harmless_path(images_->images()[row_++].name)) + ',';
  if (has_labels()) {
    const bool is_class = answer_ == Answer::top_class;
    const int64_t label = is_class ? static_cast<int64_t>(values[0]) : int64_t{values[0] > 0.5F};
    const float probability = is_class ? values[1] : std::max(values[0], 1 - values[0]);
    pending_ += as_npy_ ? std::string(reinterpret_cast<const char*>(&label), sizeof label)
                        : fmt::format("{},{}\n",
                                      label < std::ssize(classes_) ? csv_cell(classes_[label]) : std::to_string(label),
                                      probability);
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
