#include "apps/jobs/train/card/target_scale.h"

#include "apps/jobs/train/card/moments.h"
#include "datasets/loader/derived_rows.h"
#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {

void choose_target_scale(ModelCard& card, io::ArrayReader& targets, const std::vector<Range>& rows, bool always,
                         memory::Host& host) {
  // A new last layer reaches targets between these sizes in few steps.
  constexpr double kLeastOrdinarySpread = 0.05;
  constexpr double kGreatestOrdinarySize = 4;
  // A mean for each pixel would be a pattern that a convolution could not take off.
  const bool is_per_output = targets.info().shape.size() <= 2 && !card.target_image && card.output_image.pixels() <= 1;
  std::vector<RunningMoments> moments(is_per_output ? targets.info().row_elements() : 1);
  loader::scan_values(targets, host, [&](int64_t row, std::span<const double> values) {
    if (!loader::lies_in(rows, row)) return;
    for (size_t i = 0; i < values.size(); ++i) moments[is_per_output ? i : 0].add(values[i]);
  });
  std::vector<double> means;
  double variance = 0;
  double largest_mean = 0;
  double largest = 0;
  for (const RunningMoments& group : moments) {
    means.push_back(group.mean);
    variance += group.variance() / static_cast<double>(moments.size());  // One for all, so that the loss is the MSE.
    largest_mean = std::max(largest_mean, std::abs(group.mean));
    if (group.count > 0) largest = std::max({largest, -group.least, group.greatest});
  }
  const double spread = std::sqrt(variance);
  const bool is_large = std::hypot(largest_mean, spread) > kGreatestOrdinarySize;
  if (card.has_bounded_outputs && card.version > 1) {
    // After a sigmoid or a ReLU, the model could not give what a shift had made negative.
    if (!is_large && (largest == 0 || largest >= kLeastOrdinarySpread)) return;
    card.schema.target_means = {0};
    card.schema.target_spread = largest;
  } else if (always || is_large || (spread > 0 && spread < kLeastOrdinarySpread)) {
    card.schema.target_means = std::move(means);
    card.schema.target_spread = positive_or_one(spread);
  }
}

std::shared_ptr<io::ArrayReader> scale_targets(std::shared_ptr<io::ArrayReader> targets, const Schema& schema) {
  if (schema.target_means.empty()) return targets;
  const io::ArrayInfo info = targets->info();
  const int64_t width = info.row_elements();
  if (schema.target_means.size() > 1 && width != std::ssize(schema.target_means)) {
    refuse("the model predicts {} quantities, but {} has {} for each sample; name other targets",
           schema.target_means.size(), info.label, width);
  }
  const Schema scale{.target_means = schema.target_means, .target_spread = schema.target_spread};
  return loader::derive_rows(std::move(targets), 1, info.rows(), width,
                             [scale, width](const double* values, float* out) {
                               for (int64_t i = 0; i < width; ++i)
                                 out[i] = static_cast<float>((values[i] - scale.target_mean(i)) / scale.target_spread);
                             });
}

void unscale_outputs(const Schema& schema, std::span<double> outputs) {
  for (size_t i = 0; i < outputs.size() && !schema.target_means.empty(); ++i)
    outputs[i] = schema.target_mean(i) + outputs[i] * schema.target_spread;
}

}  // namespace spillway::jobs
