#include "apps/jobs/train/card/targets.h"

#include <cmath>

#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr double kMostClasses = 1 << 24;

bool is_binary(const TargetFacts& targets) {
  return !targets.fractional && targets.least.value >= 0 && targets.greatest.value <= 1;
}

/// Classes are numbered from 0 or 1 with few gaps, and each occurs more than once unless the data is tiny.
bool looks_like_classes(const TargetFacts& targets) {
  constexpr int64_t kFewClasses = 16;
  const int64_t distinct = targets.distinct_small;
  return targets.least.value >= 0 && (targets.least.value <= 1 || targets.greatest.value < kFewClasses) &&
         targets.greatest.value < static_cast<double>(std::max(kFewClasses, 2 * distinct)) &&
         (distinct <= kFewClasses || 2 * distinct <= targets.array.rows());
}

[[noreturn]] void refuse_target(const TargetFacts& targets, TargetFacts::Sighting sighting, const std::string& rule) {
  refuse("{} has the label {} in row {} (counting from 0), but {}", targets.array.label, sighting.value, sighting.row,
         rule);
}

void require_classes(const TargetFacts& targets, int64_t classes) {
  if (targets.fractional)
    refuse_target(targets, *targets.fractional, "classes are whole numbers; for quantities use ``loss=mse``");
  if (targets.least.value < 0) {
    refuse_target(
        targets, targets.least,
        "that is out of range, as classes count from 0; correct the labels, or for quantities use ``loss=mse``");
  }
  if (classes < 2) refuse("cross-entropy needs two or more outputs; widen the last layer, or use ``loss=bce`` or mse");
  if (targets.greatest.value >= static_cast<double>(classes)) {
    refuse_target(
        targets, targets.greatest,
        fmt::format("that is out of range for a model with {} classes, 0 to {}; correct the label, or end the "
                    "model with 'linear {:.0f}'",
                    classes, classes - 1, targets.greatest.value + 1));
  }
}

}  // namespace

TargetFacts examine_targets(io::ArrayReader& targets, memory::Host& host) {
  TargetFacts facts{targets.info()};
  std::vector<bool> seen;
  const auto note_class = [&](size_t number) {
    if (number >= seen.size()) seen.resize(number + 1);
    facts.distinct_small += seen[number] ? 0 : 1;
    seen[number] = true;
  };
  loader::scan_values(targets, host, [&](int64_t row, std::span<const double> values) {
    if (row == 0) facts.least = facts.greatest = {values[0], 0};
    double sum = 0;
    for (const double value : values) {
      if (value < facts.least.value) facts.least = {value, row};
      if (value > facts.greatest.value) facts.greatest = {value, row};
      sum += value;
      if (value != std::floor(value) && !facts.fractional) facts.fractional = {value, row};
      if (!facts.fractional && value >= 0 && value < kMostClasses) note_class(static_cast<size_t>(value));
    }
    facts.one_hot = facts.one_hot && sum == 1;
  });
  facts.one_hot = facts.one_hot && is_binary(facts);
  return facts;
}

nn::Loss infer_loss(const TargetFacts& targets, int64_t outputs) {
  if (targets.fractional) return nn::Loss::mse;
  const bool stored_as_floats = is_floating(targets.array.type);
  if (targets.array.row_elements() > 1) {
    if (targets.one_hot) return nn::Loss::cross_entropy;
    if (is_binary(targets) && !stored_as_floats) return nn::Loss::bce;
    constexpr int64_t kMostClassesOfMask = 200;
    if (targets.array.shape.size() > 2 && targets.distinct_small > kMostClassesOfMask) return nn::Loss::mse;
  } else if (outputs == 1) {
    return is_binary(targets) ? nn::Loss::bce : nn::Loss::mse;
  } else if (outputs > 1 || looks_like_classes(targets)) {
    return nn::Loss::cross_entropy;
  }
  if (stored_as_floats) return nn::Loss::mse;
  refuse(
      "{} holds whole numbers from {} (row {}) to {} (row {}), which is out of the usual range for class labels; "
      "say ``loss=mse`` if they are quantities, or number the classes from 0 and say ``loss=cross-entropy``",
      targets.array.label, targets.least.value, targets.least.row, targets.greatest.value, targets.greatest.row);
}

int64_t outputs_for(const TargetFacts& targets, nn::Loss loss) {
  if (loss != nn::Loss::cross_entropy || targets.array.row_elements() > 1) return targets.array.row_elements();
  if (targets.greatest.value >= kMostClasses) {
    refuse_target(targets, targets.greatest, "no model can have that many classes; for quantities use ``loss=mse``");
  }
  return std::max<int64_t>(2, static_cast<int64_t>(std::max(0.0, targets.greatest.value)) + 1);
}

void require_fit(const TargetFacts& targets, nn::Loss loss, int64_t outputs) {
  const int64_t per_sample = targets.array.row_elements();
  if (loss == nn::Loss::cross_entropy && per_sample == 1) return require_classes(targets, outputs);
  if (per_sample != outputs) {
    refuse(
        "the model has {} outputs, but {} has {} for each sample, and {} needs as many of each; "
        "use a model that ends with 'linear {}', or choose other targets",
        outputs, targets.array.label, per_sample, loss_names()[static_cast<size_t>(loss)], per_sample);
  }
  if (loss == nn::Loss::mse) return;
  if (loss == nn::Loss::cross_entropy && targets.array.shape.size() > 2 && is_binary(targets) && !targets.one_hot)
    refuse("{} holds masks, and cross-entropy takes one class for each sample; use ``loss=bce``", targets.array.label);
  const std::string rule = "these targets must be from 0 to 1; correct them, or for quantities use ``loss=mse``";
  if (targets.least.value < 0) refuse_target(targets, targets.least, rule);
  if (targets.greatest.value > 1) refuse_target(targets, targets.greatest, rule);
}

}  // namespace spillway::jobs
