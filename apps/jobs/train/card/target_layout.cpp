#include "apps/jobs/train/card/target_layout.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

/// The two ways of reading these axes as an image, that of the inputs first.
std::vector<StoredImage> readings_of(const Shape& axes, bool channels_last) {
  if (axes.size() == 2) return {{{1, axes[0], axes[1]}}};
  if (axes.size() != 3) return {};
  const StoredImage first{{axes[0], axes[1], axes[2]}};
  const StoredImage last{{axes[2], axes[0], axes[1]}, true};
  return channels_last ? std::vector{last, first} : std::vector{first, last};
}

}  // namespace

std::optional<StoredImage> find_target_image(const ModelCard& card, const io::ArrayInfo& targets) {
  constexpr int64_t kLeastFlatPixels = 16;  // Fewer numbers may match an image's by chance.
  if (card.architecture->input() != models::InputKind::images || card.loss == nn::Loss::cross_entropy)
    return std::nullopt;
  const StoredImage input = StoredImage::of(card.sample_shape);
  const ImageShape& output = card.output_image;
  const std::vector<StoredImage> readings = readings_of(targets.row_shape(), input.channels_last);
  for (const StoredImage& reading : readings) {
    if (reading.shape == output) return reading;
  }
  for (const StoredImage& reading : readings) {
    const ImageShape& shape = reading.shape;
    if (shape.pixels() > 1 && shape.height * input.shape.width == shape.width * input.shape.height) return reading;
  }
  if (!readings.empty()) return std::nullopt;
  if (output.pixels() > 1) {
    if (!input.channels_last || output.channels == 1 || input.shape.channels == 1) return StoredImage{output};
    refuse(
        "the inputs have their channels last, and the flat rows of {} could have them first or last; give "
        "each the shape {} or {}",
        targets.label, format_shape(StoredImage{output, true}.axes()), format_shape(StoredImage{output}.axes()));
  }
  if (input.shape.pixels() < kLeastFlatPixels) return std::nullopt;
  if (targets.row_elements() == input.shape.pixels()) return StoredImage{{1, input.shape.height, input.shape.width}};
  return targets.row_elements() == element_count(card.sample_shape) ? std::optional(input) : std::nullopt;
}

void to_stored_order(const ModelCard& card, std::span<double> outputs) {
  if (!card.reorders_targets()) return;
  const ImageShape& shape = card.output_image;
  const std::vector<double> planes(outputs.begin(), outputs.end());
  for (int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    for (int64_t channel = 0; channel < shape.channels; ++channel)
      outputs[pixel * shape.channels + channel] = planes[channel * shape.pixels() + pixel];
  }
}

}  // namespace spillway::jobs
