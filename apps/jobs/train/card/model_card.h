#pragma once

#include <filesystem>

#include "apps/jobs/train/card/normalization.h"
#include "apps/jobs/train/card/schema.h"
#include "apps/models/networks/adapted_model.h"
#include "datasets/formats/images/preparation.h"
#include "engine/nn/loss/losses.h"

namespace spillway::jobs {

inline constexpr const char* kCardFile = "model.json";
inline constexpr int kCardVersion = 2;

/// All that defines a model but its weights.
struct ModelCard {
  std::shared_ptr<const models::Architecture> architecture;
  Shape sample_shape{};
  int64_t outputs = 0;
  nn::Loss loss = nn::Loss::cross_entropy;
  Normalization normalization{};
  std::vector<std::string> classes{};  ///< Their names, where the data gave any.
  Schema schema{};
  formats::ImagePreparation images{};
  std::optional<StoredImage> target_image{};  ///< If the targets are images.
  /// A model keeps the reading of tables and images that it was trained with, so one of version 1 stays one.
  int version = kCardVersion;
  std::optional<int64_t> most_tokens{};  ///< If the user has chosen a context. Longer rows lose their ends.

  // A survey finds these.
  std::vector<models::TensorSpec> tensors{};
  ImageShape output_image{};         ///< If its outputs are an image that is flattened.
  bool has_bounded_outputs = false;  ///< They come from an activation.
  double layer_outputs = 0;          ///< How many numbers its linear layers and convolutions make for one sample.
  int64_t blocks = 0;
  int64_t block_width = 0;

  /// Lists the tensors, and sets `outputs` unless the architecture leaves that open. Throws `InputError` if the
  /// layers do not suit the samples.
  void survey();
  /// For a job that only reads them, so that they stay in their files.
  void freeze_own_weights() {
    for (models::TensorSpec& tensor : tensors) tensor.frozen = !tensor.is_of_adapter;
  }

  models::Fit fit() const { return {sample_shape, outputs, loss == nn::Loss::bce}; }
  /// The shape of what the first layer gets.
  models::Signal input() const;
  std::string describe() const { return architecture->describe(fit()); }
  bool takes_tokens() const { return architecture->input() == models::InputKind::tokens; }
  /// Null unless it has an adapter.
  const models::AdaptedModel* adapted() const { return dynamic_cast<const models::AdaptedModel*>(architecture.get()); }
  /// How many a classifier chooses one of; zero for any other model.
  int64_t class_count() const {
    if (loss == nn::Loss::bce) return outputs == 1 ? 2 : 0;
    return loss == nn::Loss::mse || takes_tokens() ? 0 : outputs;
  }
  std::string class_name(int64_t number) const {
    return number < std::ssize(classes) ? classes[number] : std::to_string(number);
  }
  bool has_accuracy() const { return loss != nn::Loss::mse; }
  /// Its last convolution gives plane after plane, and its targets have their channels last.
  bool reorders_targets() const {
    return target_image && target_image->channels_last && target_image->shape == output_image;
  }
  /// How many pixels of the targets one of the inputs is, along each axis; zero unless that is a whole number.
  int64_t target_zoom() const;
  /// Undoes the scaling of the targets.
  nn::Score in_users_units(const nn::Score& score) const {
    return {score.loss * schema.target_spread * schema.target_spread, score.correct, score.samples};
  }
  /// About how many numbers training keeps for so many samples. A norm or an activation follows most layers.
  double activations(int64_t samples) const { return 2 * layer_outputs * static_cast<double>(samples); }
  int64_t parameter_count() const;
  int64_t trained_parameter_count() const;
};

}  // namespace spillway::jobs
