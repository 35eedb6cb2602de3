#include "apps/train/trained_model.h"

#include <fmt/format.h>

#include "apps/train/models/hub_config.h"

namespace spillway {
namespace {

namespace fs = std::filesystem;

/// Also says where its weights are. Only a card from a folder of ours has a survey.
ModelCard find_card(const PredictOptions& options, fs::path& weights) {
  if (!options.init.empty() && !options.architecture.empty())
    throw InputError("--init and --model each complete MODEL; give one of them");
  weights = options.init.empty() ? options.model : options.init;
  if (options.custom_model) return read_model_card(weights, options.custom_model);
  if (!options.init.empty()) return {open_architecture(options.model)};
  if (!options.architecture.empty()) return {open_architecture(options.architecture)};
  if (weights.filename() == kWeightsFile) weights = weights.has_parent_path() ? weights.parent_path() : ".";
  std::error_code ignored;
  if (!fs::exists(weights / kCardFile, ignored) && fs::exists(weights / kHubConfigFile, ignored))
    return {open_architecture(weights / "")};
  return read_model_card(weights);
}

}  // namespace

TrainedModel::TrainedModel(const PredictOptions& options, Traffic& traffic)
    : options_(options), card_(find_card(options, weights_)), weight_files_(weights_, traffic) {}

Samples TrainedModel::fit_to(const Dataset& data, Host& host) {
  const Architecture& architecture = *card_.architecture;
  const bool is_ours = !card_.tensors.empty();
  if (options_.normalize != NormalizeMode::automatic && (is_ours || card_.takes_tokens())) {
    throw InputError("this model's folder says how its inputs are scaled; leave out --normalize");
  }
  if (options_.normalize == NormalizeMode::imagenet && architecture.input() != InputKind::images) {
    throw InputError("--normalize imagenet is for a model that begins with a convolution; leave it out");
  }
  if (!is_ours || options_.sizes.context || options_.sizes.image_size) {
    const Shape shape = data.sample_shape(architecture, options_.sizes);
    if (!is_ours || card_.takes_tokens() || architecture.is_for_photographs()) {
      card_.sample_shape = shape;
    } else if (card_.sample_shape.size() < 2 || card_.sample_shape[1] != options_.sizes.image_size) {
      throw InputError(fmt::format("the model takes samples of the shape {}; leave out --image-size",
                                   format_shape(card_.sample_shape)));
    }
    card_.survey();
  }
  if (card_.outputs == 0) {
    card_.outputs = stored_outputs(card_, weight_files_);
    card_.survey();
  }
  Samples samples = data.samples(card_);
  if (!is_ours && !card_.takes_tokens()) {
    card_.loss = card_.outputs == 1 ? Loss::mse : Loss::cross_entropy;
    card_.normalization =
        choose_normalization(options_.normalize, *samples[0], architecture.is_for_photographs(), host);
    card_.survey();
  }
  require_fitting_targets(samples, card_, host);
  return samples;
}

}  // namespace spillway
