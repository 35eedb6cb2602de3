#include "apps/train/card/normalization.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "datasets/loader/scan.h"

namespace spillway {
namespace {

/// A constant input is only shifted.
float usable_divisor(double spread) { return spread > 1e-30 ? static_cast<float>(spread) : 1; }

Normalization to_unit_range(ArrayReader& inputs, Host& host) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  scan_values(inputs, host, [&](int64_t /*row*/, std::span<const double> values) {
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    least = std::min(least, *low);
    greatest = std::max(greatest, *high);
  });
  return {{static_cast<float>(least)}, {usable_divisor(greatest - least)}};
}

/// Each column of a table by itself, and all the values of an image together.
Normalization to_standard_scores(ArrayReader& inputs, Host& host) {
  struct Moments {
    double origin = 0;  // Sums are taken about the first value, so that a large mean cancels nothing.
    double sum = 0;
    double squares = 0;
  };
  const ArrayInfo& info = inputs.info();
  const bool is_table = info.shape.size() == 2;
  std::vector<Moments> groups(is_table ? info.row_elements() : 1);
  scan_values(inputs, host, [&](int64_t row, std::span<const double> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      Moments& moments = groups[is_table ? i : 0];
      if (row == 0 && (is_table || i == 0)) moments.origin = values[i];
      const double deviation = values[i] - moments.origin;
      moments.sum += deviation;
      moments.squares += deviation * deviation;
    }
  });
  const auto count = static_cast<double>(is_table ? info.rows() : element_count(info.shape));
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
    throw InputError(fmt::format(
        "column {} of {} varies by {:.3g} round {:.9g}, which float32 cannot resolve; subtract that offset first", i,
        info.label, result.divisors[i], result.offsets[i]));
  }
  return result;
}

}  // namespace

Normalization choose_normalization(NormalizeMode mode, ArrayReader& inputs, bool expects_imagenet, Host& host) {
  if (mode == NormalizeMode::standard) return to_standard_scores(inputs, host);
  const bool imagenet = mode == NormalizeMode::imagenet;
  if (mode != NormalizeMode::none && inputs.info().type == ElementType::u8)
    return {{0}, {255}, imagenet || (mode == NormalizeMode::automatic && expects_imagenet)};
  return mode == NormalizeMode::unit ? to_unit_range(inputs, host) : Normalization{.imagenet = imagenet};
}

}  // namespace spillway
