#include "apps/jobs/train/card/model_card.h"

#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

int64_t count_weights(const std::vector<models::TensorSpec>& tensors, bool with_frozen) {
  int64_t count = 0;
  for (const models::TensorSpec& tensor : tensors) {
    if (tensor.role == models::TensorSpec::Role::weight && (with_frozen || !tensor.frozen))
      count += element_count(tensor.shape);
  }
  return count;
}

}  // namespace

models::Signal ModelCard::input() const {
  if (architecture->input() != models::InputKind::images)
    return models::Signal::flat(takes_tokens() ? 1 : element_count(sample_shape));
  if (sample_shape.size() != 2 && sample_shape.size() != 3) {
    refuse(
        "the model takes images, but each sample has the shape {}; give an array of the shape (N, H, W), "
        "(N, C, H, W) or (N, H, W, C)",
        format_shape(sample_shape));
  }
  ImageShape shape = StoredImage::of(sample_shape).shape;
  if (architecture->is_for_photographs() || normalization.colours) {
    if (shape.channels != 1 && shape.channels != 3) {
      refuse(
          "{} is for grey or RGB images, but samples of the shape {} have {} channels; convert them, or "
          "write the model as a list of layers",
          architecture->is_for_photographs() ? describe() : "``normalize=imagenet``", format_shape(sample_shape),
          shape.channels);
    }
    shape.channels = 3;
  }
  return {shape, true};
}

void ModelCard::survey() {
  tensors.clear();
  models::Layers layers(tensors);
  const models::Signal last = architecture->forward(layers, input(), fit());
  outputs = last.shape.channels;
  output_image = last.flattened;
  has_bounded_outputs = last.is_bounded;
  blocks = layers.blocks();
  block_width = layers.block_width();
  layer_outputs = layers.surveyed_outputs() * static_cast<double>(takes_tokens() ? sample_shape[0] : 1);
}

int64_t ModelCard::target_zoom() const {
  const ImageShape from = input().shape;
  const ImageShape to = target_image.value().shape;
  // A convolution without padding leaves a target that is smaller, but as fine.
  if (to == output_image && 2 * to.height > from.height && from.height - to.height == from.width - to.width &&
      to.height <= from.height)
    return 1;
  const int64_t zoom = to.height / from.height;
  return to.height == zoom * from.height && to.width == zoom * from.width ? zoom : 0;
}

int64_t ModelCard::parameter_count() const { return count_weights(tensors, true); }
int64_t ModelCard::trained_parameter_count() const { return count_weights(tensors, false); }

}  // namespace spillway::jobs
