#include "apps/jobs/train/card/normalization.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "datasets/loader/row_split.h"
#include "datasets/loader/scan.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// A constant input is only shifted.
float usable_divisor(double spread) { return spread > 1e-30 ? static_cast<float>(spread) : 1; }

void scan_fitted(const ScaledInputs& inputs, memory::Host& host,
                 const std::function<void(std::span<const double>)>& visitor) {
  loader::scan_values(inputs.array, host, [&](int64_t row, std::span<const double> values) {
    if (loader::lies_in(inputs.rows, row)) visitor(values);
  });
}

Normalization to_unit_range(const ScaledInputs& inputs, memory::Host& host) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  scan_fitted(inputs, host, [&](std::span<const double> values) {
    const auto [low, high] = std::ranges::minmax_element(values);
    least = std::min(least, *low);
    greatest = std::max(greatest, *high);
  });
  return {{static_cast<float>(least)}, {usable_divisor(greatest - least)}};
}

/// Each column of a table by itself, and all the values of an image together.
Normalization to_standard_scores(const ScaledInputs& inputs, memory::Host& host) {
  struct Moments {
    double origin = 0;  // Sums are taken about the first value, so that a large mean cancels nothing.
    double sum = 0;
    double squares = 0;
  };
  const io::ArrayInfo& info = inputs.array.info();
  const bool is_table = info.shape.size() == 2;
  std::vector<Moments> groups(is_table ? info.row_elements() : 1);
  int64_t rows = 0;
  scan_fitted(inputs, host, [&](std::span<const double> values) {
    ++rows;
    for (size_t i = 0; i < values.size(); ++i) {
      Moments& moments = groups[is_table ? i : 0];
      if (rows == 1 && (is_table || i == 0)) moments.origin = values[i];
      const double deviation = values[i] - moments.origin;
      moments.sum += deviation;
      moments.squares += deviation * deviation;
    }
  });
  const auto count = static_cast<double>(std::max<int64_t>(rows, 1) * (is_table ? 1 : info.row_elements()));
  Normalization result{{}, {}};
  for (const Moments& moments : groups) {
    const double mean = moments.sum / count;
    result.offsets.push_back(static_cast<float>(moments.origin + mean));
    result.divisors.push_back(usable_divisor(std::sqrt(std::max(0.0, moments.squares / count - mean * mean))));
  }
  // Inputs are rounded to float32 before they are shifted.
  for (size_t i = 0; i < groups.size() && info.type != ElementType::f32; ++i) {
    constexpr float kResolution = 1e-6F;
    if (groups[i].squares == 0 || result.divisors[i] > kResolution * std::abs(result.offsets[i])) continue;
    refuse("column {} of {} varies by {:.3g} round {:.9g}, which float32 cannot resolve; subtract that offset first", i,
           info.label, result.divisors[i], result.offsets[i]);
  }
  return result;
}

}  // namespace

bool Normalization::could_come_from(NormalizeMode mode) const {
  const bool changes_nothing = offsets == std::vector{0.0F} && divisors == std::vector{1.0F} && !colours;
  const bool divides_pixels = offsets == std::vector{0.0F} && (divisors[0] == UINT8_MAX || divisors[0] == UINT16_MAX);
  if (mode == NormalizeMode::none) return changes_nothing;
  if (mode == NormalizeMode::imagenet) return is_imagenet();
  if (mode == NormalizeMode::unit) return !colours && !is_per_column() && !changes_nothing;
  return mode == NormalizeMode::automatic || (!colours && !changes_nothing && !divides_pixels);
}

Normalization choose_normalization(NormalizeMode mode, const ScaledInputs& inputs, memory::Host& host) {
  if (mode == NormalizeMode::standard) return to_standard_scores(inputs, host);
  std::optional<formats::ColourStatistics> colours;
  if (mode == NormalizeMode::imagenet) colours.emplace();
  if (mode != NormalizeMode::none && inputs.white)
    return {{0}, {*inputs.white}, mode == NormalizeMode::automatic ? inputs.published : colours};
  return mode == NormalizeMode::unit ? to_unit_range(inputs, host) : Normalization{.colours = colours};
}

}  // namespace spillway::jobs
