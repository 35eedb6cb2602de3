#include "apps/jobs/train/answer_writer.h"

#include <fmt/ranges.h>

#include "datasets/formats/csv/csv_format.h"
#include "datasets/formats/numpy/npy.h"

namespace spillway::jobs {

namespace {

/// Whether the targets vary so little beside their size that float32 would round much of it away.
bool needs_doubles(const ModelCard& card) {
  const Schema& schema = card.schema;
  const auto is_far = [&](double mean) { return std::abs(mean) > 1e4 * schema.target_spread; };
  return card.version > 1 &&
         (schema.lookback > 0 ? is_far(schema.features[0].filling) : std::ranges::any_of(schema.target_means, is_far));
}

}  // namespace

AnswerWriter::AnswerWriter(Answer answer, bool as_npy, int64_t rows, const ModelCard& card, AnswerKey key, Sink sink)
    : answer_(answer),
      as_npy_(as_npy),
      as_doubles_(needs_doubles(card)),
      card_(card),
      key_(std::move(key)),
      least_bytes_(rows * (has_labels() ? 2 : card.outputs) * (as_npy ? sizeof(float) : 2)),
      sink_(std::move(sink)) {
  if (!as_npy) {
    pending_ = (key_.name ? formats::csv_text(key_.heading) + "," : "") + csv_header();
  } else {
    pending_ = has_labels() ? formats::npy_header({rows}, ElementType::i64)
                            : formats::npy_header({rows, width()}, as_doubles_ ? ElementType::f64 : ElementType::f32);
  }
}

std::string AnswerWriter::csv_header() const {
  if (has_labels()) return "label,probability\n";
  if (has_all_classes()) {
    std::string header = "label,probability";
    for (int64_t number = 0; number < width(); ++number)
      header += "," + formats::csv_text("probability_" + card_.class_name(number));
    return header + "\n";
  }
  std::string name = answer_ == Answer::logits ? "logit" : "prediction";
  if (answer_ == Answer::probabilities) name = "probability";
  const std::vector<std::string>& own = card_.schema.targets;
  std::string header;
  for (int64_t output = 0; output < card_.outputs; ++output) {
    if (answer_ != Answer::logits && std::ssize(own) == card_.outputs) {
      header += formats::csv_text(own[output]) + ",";
    } else {
      header += card_.outputs == 1 ? name + "," : fmt::format("{}_{},", name, output);
    }
  }
  header.back() = '\n';
  return header;
}

std::string AnswerWriter::label_cells(int64_t label, float probability) const {
  return fmt::format("{},{}", formats::csv_text(card_.class_name(label)), probability);
}

void AnswerWriter::write_row(std::span<float> values) {
  if (key_.name && !as_npy_) pending_ += formats::csv_text(key_.name(row_)) + ',';
  std::vector<double> restored(values.begin(), values.end());
  if (key_.restore) key_.restore(row_, restored);
  std::ranges::copy(restored, values.begin());
  ++row_;
  std::array both{1 - values[0], values[0]};
  if (answer_ == Answer::both_classes) values = both;
  if (const auto top = std::ranges::max_element(values); has_all_classes() && !as_npy_)
    pending_ += label_cells(top - values.begin(), *top) + ',';
  if (has_labels()) {
    const bool is_class = answer_ == Answer::top_class;
    const int64_t label = is_class ? static_cast<int64_t>(values[0]) : int64_t{values[0] > 0.5F};
    const float probability = is_class ? values[1] : std::max(values[0], 1 - values[0]);
    pending_ += as_npy_ ? std::string(reinterpret_cast<const char*>(&label), sizeof label)
                        : label_cells(label, probability) + '\n';
  } else if (as_npy_) {
    const ConstBytes bytes = as_doubles_ ? std::as_bytes(std::span(restored)) : std::as_bytes(values);
    pending_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  } else {
    pending_ +=
        as_doubles_ ? fmt::format("{}\n", fmt::join(restored, ",")) : fmt::format("{}\n", fmt::join(values, ","));
  }
  sink_(pending_);
  pending_.clear();
}

}  // namespace spillway::jobs
