#include "apps/models/networks/adapted_model.h"

#include <nlohmann/json.hpp>

#include "engine/core/refusal.h"

namespace spillway::models {
namespace {

std::string last_part(const std::string& layer) { return layer.substr(layer.rfind('.') + 1); }

void require_plain_lora(HubConfig& config) {
  const std::string other_way = "train it in PyTorch with peft and spillway.offload";
  config.choice("peft_type", {"LORA"}, other_way);
  config.choice("task_type", {"CAUSAL_LM"}, other_way);
  config.choice("bias", {"none"}, other_way);
  config.require_off({"use_dora", "lora_bias", "modules_to_save", "rank_pattern", "alpha_pattern", "layer_replication",
                      "trainable_token_indices", "target_parameters", "use_qalora", "alora_invocation_tokens",
                      "arrow_config", "use_bdlora"});
  // The other ways to start an adapter change the weights of its base too.
  if (config.has_text("init_lora_weights"))
    config.choice("init_lora_weights", {"gaussian", "orthogonal", "eva"}, other_way);
}

}  // namespace

AdapterConfig AdapterConfig::read(HubConfig config, const catalog::WeightFiles& weights) {
  require_plain_lora(config);
  AdapterConfig found{{config.whole("r", 8), config.real("lora_alpha", 8), config.real("lora_dropout", 0, kFraction),
                       config.flag("use_rslora", false)},
                      config.text("base_model_name_or_path", ""),
                      config.text("revision", ""),
                      config.folder()};
  for (const std::string& name : weights.names()) {
    if (name.starts_with(kLoraPrefix) && name.ends_with(kLoraDown) &&
        name.size() > kLoraPrefix.size() + kLoraDown.size())
      found.lora.targets.push_back(
          name.substr(kLoraPrefix.size(), name.size() - kLoraPrefix.size() - kLoraDown.size()));
  }
  if (found.lora.targets.empty())
    refuse("{} holds no factors of a LoRA adapter; save it with peft's save_pretrained", weights.label());
  return found;
}

AdaptedModel::AdaptedModel(const std::shared_ptr<const Architecture>& base, AdapterConfig config)
    : base_(std::dynamic_pointer_cast<const LanguageModel>(base)), config_(std::move(config)) {
  if (!base_) refuse("a LoRA adapter is for a language model; to train a part of another model, use ``freeze``");
  find_targets();
}

/// Names each target by its last part alone, where that selects the same layers.
void AdaptedModel::find_targets() {
  std::vector<TensorSpec> tensors;
  Layers survey(tensors);
  base_->forward(survey, Signal::flat(1), {});
  std::vector<std::string> layers;
  std::set<std::string> kinds;
  std::set<std::string> kinds_left_out;
  for (const TensorSpec& tensor : tensors) {
    if (!tensor.layout) continue;
    has_transposed_weights_ = tensor.layout == nn::WeightLayout::row_per_input;
    kinds.insert(last_part(layers.emplace_back(tensor.layer())));
    if (!lora().adapts(layers.back())) kinds_left_out.insert(last_part(layers.back()));
  }
  for (const std::string& target : lora().targets) {
    if (std::ranges::any_of(layers, std::bind_front(Lora::names, target))) continue;
    const std::vector<std::string> known(kinds.begin(), kinds.end());
    refuse("{} '{}', which is no linear layer of this model's blocks; {}those end in {}",
           config_.folder.empty() ? "``lora-targets`` has" : config_.folder.string() + " has an adapter for", target,
           suggest(target, known), list_names(known));
  }
  std::set<std::string> targets;
  for (const std::string& layer : layers) {
    if (lora().adapts(layer)) targets.insert(kinds_left_out.contains(last_part(layer)) ? layer : last_part(layer));
  }
  config_.lora.targets.assign(targets.begin(), targets.end());
}

std::string AdaptedModel::describe(const Fit& fit) const {
  return fmt::format("{} with a LoRA adapter of rank {}", base_->describe(fit), lora().rank);
}

Signal AdaptedModel::forward(Layers& layers, Signal x, const Fit& fit) const {
  layers.adapt(lora());
  return base_->forward(layers, std::move(x), fit);
}

std::vector<CompanionFile> AdaptedModel::merged_companions() const {
  const bool has_tokenizer = !config_.folder.empty() && sys::is_plain_file(config_.folder / "tokenizer_config.json");
  return base_->companions_with_tokenizer(has_tokenizer ? config_.folder : folder());
}

std::vector<CompanionFile> AdaptedModel::companions() const {
  nlohmann::ordered_json json{{"peft_type", "LORA"},
                              {"task_type", "CAUSAL_LM"},
                              {"base_model_name_or_path", config_.base},
                              {"r", lora().rank},
                              {"lora_alpha", lora().alpha},
                              {"lora_dropout", lora().dropout},
                              {"use_rslora", lora().is_rank_stabilized},
                              {"target_modules", lora().targets},
                              {"fan_in_fan_out", has_transposed_weights_},
                              {"bias", "none"},
                              {"inference_mode", true}};
  if (lora().alpha == std::floor(lora().alpha)) json["lora_alpha"] = static_cast<int64_t>(lora().alpha);
  if (!config_.revision.empty()) json["revision"] = config_.revision;
  std::vector<CompanionFile> files = merged_companions();
  files.front() = {kAdapterConfigFile, json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"};
  return files;
}

}  // namespace spillway::models
