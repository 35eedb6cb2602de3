#include "apps/jobs/train/loss_watch.h"

#include <cmath>

#include "engine/core/refusal.h"

namespace spillway::jobs {

void LossWatch::watch(const nn::Score& score, int64_t step) {
  // A classifier's loss can explode and yet stay finite. A regression's may jump like that from one outlier.
  constexpr double kExplosion = 1e6;
  if (score.samples == 0) return;
  const double loss = score.loss / score.samples;
  const double first = first_loss.value_or(loss);
  first_loss = first;
  if (!judges) return;
  if (std::isfinite(loss) && (is_regression || loss <= kExplosion * std::max(first, 1.0))) return;
  if (step == 0) {
    refuse(
        "the loss is not finite before any training, since the data's values are too large; "
        "use ``normalize=standard``, or rescale the targets");
  }
  const std::string reached = std::isnan(loss) ? "NaN" : fmt::format("{:.3g}", loss);
  fail_diverged(fmt::format("the loss went from {:.3g} to {} by step {}", first, reached, step + 1));
}

void LossWatch::require_finite(double loss, const char* part) const {
  if (judges && !std::isfinite(loss)) fail_diverged(fmt::format("the {} loss is not finite", part));
}

void LossWatch::fail_diverged(const std::string& symptom) const {
  throw Error(
      fmt::format("training diverged: {}; lower ``lr`` (now {:g}), or scale the inputs with ``normalize=standard``",
                  symptom, rate));
}

}  // namespace spillway::jobs
