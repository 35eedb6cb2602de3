#include "apps/jobs/train/input_design.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

constexpr int64_t kUsualContext = 1024;

int64_t shorter_side(const Shape& sample) {
  const ImageShape image = could_be_image(sample) ? StoredImage::of(sample).shape : ImageShape();
  return std::min(image.height, image.width);
}

void require_fitting_sizes(const ModelCard& card, const Dataset& data, const SampleSizes& sizes) {
  const int64_t longest = card.architecture->longest_context();
  if (sizes.context && longest == 0) refuse("``context`` is for language models; leave it out");
  if (sizes.context > longest)
    refuse("``context={}`` is longer than the {} positions that the model has; use that or less", *sizes.context,
           longest);
  if (data.images()) return;
  if (sizes.resize) refuse("``resize`` is for image files, and arrays are used as they are; leave it out");
  const Shape stored = data.stored_inputs().row_shape();
  const ImageShape image = could_be_image(stored) ? StoredImage::of(stored).shape : ImageShape();
  if (sizes.image_size && (image.height != *sizes.image_size || image.width != *sizes.image_size))
    refuse("``image-size`` resizes image files, and arrays are used as they are; leave it out");
}

void choose_context(ModelCard& card, const Dataset& data, const SampleSizes& sizes) {
  const int64_t row = data.stored_inputs().row_elements();
  const int64_t context = sizes.context.value_or(row > 1 ? row : kUsualContext);
  card.sample_shape = {std::min({context, card.architecture->longest_context(), row > 1 ? row : context})};
  if (sizes.context) card.most_tokens = sizes.context;
}

Shape shape_for_files(const ModelCard& card, const formats::ImageFolder& files, std::optional<int64_t> side,
                      const std::optional<models::ImagePreset>& preset) {
  if (!card.sample_shape.empty() && !side) return card.sample_shape;
  ImageShape shape =
      could_be_image(card.sample_shape) ? StoredImage::of(card.sample_shape).shape : files.common_shape();
  if (const int64_t usual = preset.value_or(models::ImagePreset()).side; card.architecture->is_for_photographs())
    shape = {3, usual, usual};
  if (side) shape.height = shape.width = *side;
  if (shape.pixels() == 0)
    refuse("the images of {} differ in size; choose one for all, as in ``image-size=128``", files.label());
  return StoredImage{shape}.axes();
}

}  // namespace

void choose_sample_shape(ModelCard& card, const Dataset& data, const SampleSizes& sizes,
                         const std::optional<models::ImagePreset>& preset) {
  require_fitting_sizes(card, data, sizes);
  if (card.takes_tokens()) return choose_context(card, data, sizes);
  const Shape before = card.sample_shape;
  card.sample_shape = data.images() ? shape_for_files(card, *data.images(), sizes.image_size, preset)
                                    : data.stored_inputs().row_shape();
  const int64_t side = shorter_side(card.sample_shape);
  if (!before.empty()) {
    // The same share of each image is kept.
    if (shorter_side(before) > 0) card.images.resize = card.images.resize * side / shorter_side(before);
  } else if (card.version > 1) {
    if (preset) card.images = preset->images;
    if (preset && side != preset->side)
      card.images.resize =
          preset->crop_pct < 1 ? static_cast<int64_t>(static_cast<double>(side) / preset->crop_pct) : 0;
    if (data.images() ? data.images()->is_deep() : side > 0 && data.stored_inputs().type == ElementType::u16)
      card.images.white = UINT16_MAX;
  }
  if (sizes.resize && *sizes.resize < side)
    refuse("``resize={}`` is less than the {} pixels that are cropped from it; raise it", *sizes.resize, side);
  card.images.resize = sizes.resize.value_or(card.images.resize);
}

Normalization choose_normalization(const ModelCard& card, const Dataset& data, io::ArrayReader& inputs,
                                   NormalizeMode mode, const std::optional<models::ImagePreset>& preset,
                                   std::vector<Range> fitted, memory::Host& host) {
  const io::ArrayInfo& info = inputs.info();
  ScaledInputs scaled{inputs, std::move(fitted), std::nullopt, std::nullopt};
  if (data.images()) {
    scaled.white = static_cast<float>(card.images.white);
  } else if (info.type == ElementType::u8 && (!data.stored_inputs().is_boolean || card.version == 1)) {
    scaled.white = UINT8_MAX;
  }
  if (preset) scaled.published = preset->colours;
  return choose_normalization(mode, scaled, host);
}

}  // namespace spillway::jobs
