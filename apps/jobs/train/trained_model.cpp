#include "apps/jobs/train/trained_model.h"

#include "apps/jobs/train/card/target_layout.h"
#include "apps/jobs/train/card/target_scale.h"
#include "apps/jobs/train/input_design.h"
#include "engine/core/refusal.h"

namespace spillway::jobs {
namespace {

Origin find_origin(const PredictOptions& options, memory::Host& host) {
  if (!options.init.empty() && !options.architecture.empty())
    refuse("``init`` and ``model`` each complete MODEL; give one of them");
  const std::string& weights = options.init.empty() ? options.model : options.init;
  if (!options.custom_model && options.init.empty() && options.architecture.empty()) return Origin::open(weights, host);
  if (options.custom_model) {
    const SavedModel saved(weights, host);
    // Without a card, asking for the architecture says what is missing.
    return Origin::of(saved.card() ? options.custom_model : saved.architecture(), saved, kCardVersion);
  }
  Origin origin =
      Origin::open(options.init.empty() ? options.architecture : options.model, nullptr, weights, kCardVersion, host);
  // Here the user has named the parts, and may name the scaling too.
  if (origin.card &&
      (options.normalize != NormalizeMode::automatic || origin.architecture->input() == models::InputKind::tokens))
    origin.card.reset();
  return origin;
}

bool has_rows_of_tokens(const ModelCard& card, const Dataset& data) {
  return card.takes_tokens() && data.stored_inputs().row_elements() > 1;
}

}  // namespace

TrainedModel::TrainedModel(const PredictOptions& options, memory::Host& host)
    : options_(options),
      origin_(find_origin(options, host)),
      card_(origin_.card ? origin_.card->complete(origin_.architecture) : ModelCard{origin_.architecture}) {}

Samples TrainedModel::fit_to(const Dataset& data, memory::Host& host) {
  const models::Architecture& architecture = *card_.architecture;
  const SampleSizes& sizes = options_.sizes;
  const bool is_ours = origin_.card.has_value();
  if (options_.normalize != NormalizeMode::automatic && (is_ours || card_.takes_tokens()))
    refuse("this model's folder says how its inputs are scaled; leave out ``normalize``");
  if (options_.normalize == NormalizeMode::imagenet && architecture.input() != models::InputKind::images)
    refuse("``normalize=imagenet`` is for a model that begins with a convolution; leave it out");
  if (!is_ours || has_rows_of_tokens(card_, data) || sizes.context || sizes.image_size || sizes.resize) {
    const Shape trained_on = card_.sample_shape;
    choose_sample_shape(card_, data, sizes, origin_.preset);
    if (is_ours && !card_.takes_tokens() && !architecture.is_for_photographs()) {
      if (sizes.image_size && (trained_on.size() < 2 || trained_on[1] != sizes.image_size))
        refuse("the model takes samples of the shape {}; leave out ``image-size``", format_shape(trained_on));
      card_.sample_shape = trained_on;
    }
    card_.survey();
  }
  if (card_.outputs == 0) {
    card_.outputs = stored_outputs(card_, weight_files());
    card_.survey();
  }
  Samples samples = data.samples(card_);
  if (!is_ours && !card_.takes_tokens()) {
    card_.loss = card_.outputs == 1 || card_.output_image.pixels() > 1 ? nn::Loss::mse : nn::Loss::cross_entropy;
    card_.normalization = choose_normalization(card_, data, *samples[0], options_.normalize, origin_.preset,
                                               {{0, samples[0]->info().rows()}}, host);
    card_.survey();
    if (samples.size() > 1) card_.target_image = find_target_image(card_, samples[1]->info());
  }
  require_fitting_targets(samples, card_, host);
  if (card_.takes_tokens()) card_.freeze_own_weights();
  return samples;
}

AnswerKey TrainedModel::answer_key(const Dataset& data) const {
  AnswerKey key = data.answer_key(card_);
  // Someone else's weights answer in PyTorch's order, with targets or without.
  if (!key.restore && origin_.card) {
    key.restore = [this](int64_t /*row*/, std::span<double> outputs) {
      unscale_outputs(card_.schema, outputs);
      to_stored_order(card_, outputs);
    };
  }
  return key;
}

}  // namespace spillway::jobs
