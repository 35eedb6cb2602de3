// Language models with a LoRA adapter, and the files in which peft keeps one.

#pragma once

#include "apps/models/networks/hub_model.h"

namespace spillway::models {

inline constexpr const char* kAdapterConfigFile = "adapter_config.json";
inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";

struct AdapterConfig {
  /// The targets are the layers that `weights` has factors for, however the config selects them. Throws `InputError`
  /// for what is not plain LoRA.
  static AdapterConfig read(HubConfig config, const catalog::WeightFiles& weights);

  Lora lora;
  std::string base{};              ///< A folder, or a name on the hub.
  std::string revision{};          ///< For such a name.
  std::filesystem::path folder{};  ///< Where it was read.
};

/// Its own weights are frozen, and stay in the folder of its base.
class AdaptedModel final : public Architecture {
 public:
  /// Throws `InputError` unless the base is a language model, and each target names one of its linear layers.
  AdaptedModel(const std::shared_ptr<const Architecture>& base, AdapterConfig config);

  const std::shared_ptr<const LanguageModel>& base() const { return base_; }
  const AdapterConfig& config() const { return config_; }
  const Lora& lora() const { return config_.lora; }
  /// For a model of the base's kind, into which the adapter is merged.
  std::vector<CompanionFile> merged_companions() const;

  InputKind input() const override { return InputKind::tokens; }
  std::string describe(const Fit& fit) const override;
  Signal forward(Layers& layers, Signal x, const Fit& fit) const override;
  int64_t longest_context() const override { return base_->longest_context(); }
  std::filesystem::path folder() const override { return base_->folder(); }
  std::vector<std::string> names_for(const std::string& tensor) const override { return base_->names_for(tensor); }
  bool is_redundant(const std::string& tensor) const override { return base_->is_redundant(tensor); }
  std::vector<CompanionFile> companions() const override;
  std::vector<std::string> remarks() const override { return base_->remarks(); }

 private:
  void find_targets();

  std::shared_ptr<const LanguageModel> base_;
  AdapterConfig config_;
  bool has_transposed_weights_ = false;
};

}  // namespace spillway::models
