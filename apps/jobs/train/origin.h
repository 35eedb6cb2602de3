#pragma once

#include "apps/jobs/train/lora_options.h"
#include "apps/jobs/train/saved_model.h"

namespace spillway::jobs {

/// The layers and weights that a job starts from, and what their makers expect of the inputs.
struct Origin {
  /// `model` is what `model` takes, unless `custom` is given; `init` names other weights than its own, or is empty.
  /// Throws `InputError`.
  static Origin open(const std::string& model, const std::shared_ptr<const models::Architecture>& custom,
                     const std::string& init, int version, memory::Host& host);
  /// Of whatever a run, a Hugging Face folder or an adapter is.
  static Origin open(const std::string& saved, memory::Host& host);
  /// The same for weights that are open already.
  static Origin of(std::shared_ptr<const models::Architecture> architecture, const SavedModel& saved, int version);

  /// Gives the model a new adapter, or checks that the one which it has is what is asked for.
  void adapt(const LoraOptions& asked);

  /// As `match_weights` finds them, with those of the adapter.
  WeightSources sources_for(const ModelCard& model, Reporter* notes = nullptr,
                            const std::string& other_purpose = "") const;

  std::shared_ptr<const models::Architecture> architecture;
  int version = kCardVersion;  ///< That of a resumed run, which goes on as it began.
  std::optional<catalog::WeightFiles> weights{};
  std::optional<StoredCard> card{};             ///< If Spillway saved the weights.
  std::optional<models::ImagePreset> preset{};  ///< If they are published ones for photographs.
  std::vector<std::string> files{};             ///< Which no result may replace.
  std::optional<catalog::WeightFiles> adapter{};
  /// Where the weights are for good, so that an adapter can name them as its base.
  std::optional<models::ModelFolder> home{};
};

}  // namespace spillway::jobs
