#include "apps/models/networks/hub_model.h"

#include <fmt/ranges.h>

#include "apps/models/networks/timm_preset.h"
#include "apps/models/networks/vision.h"
#include "engine/core/error.h"
#include "engine/system/file.h"

namespace spillway::models {
namespace {

constexpr const char* kOffloadAdvice = "run it in PyTorch with spillway.offload, which takes any model";
constexpr const char* kOutputTensor = "lm_head.weight";

}  // namespace

LanguageModel::LanguageModel(HubConfig config, bool ties_by_default, std::string prefix, const std::string& embedding)
    : config_(std::move(config)),
      family_(config_.text("model_type", "")),
      prefix_(std::move(prefix)),
      embedding_(prefix_ + embedding + ".weight"),
      tied_(config_.flag("tie_word_embeddings", ties_by_default)),
      spread_(static_cast<float>(config_.real("initializer_range", 0.02))) {
  config_.require_off({"quantization_config", "auto_map", "pruned_heads", "add_cross_attention", "is_encoder_decoder"});
  if (!config_.flag("is_causal", true)) config_.refuse_setting("is_causal", "use a causal model");
  config_.pass_over({"_name_or_path", "_num_labels", "_attn_implementation_autoset", "bos_token_id", "eos_token_id",
                     "pad_token_id", "dtype", "torch_dtype", "id2label", "label2id", "task_specific_params",
                     "transformers_version", "transformers.js_config", "use_cache", "gradient_checkpointing"});
}

Signal LanguageModel::read_out(Layers& layers, const Embedding& embedding, const Signal& x) const {
  return Layers::read_out(tied_ ? embedding : layers.table("lm_head", embedding.rows, embedding.width, spread_), x);
}

std::vector<std::string> LanguageModel::names_for(const std::string& tensor) const {
  std::vector<std::string> names{tensor};
  if (tensor.starts_with(prefix_)) names.push_back(tensor.substr(prefix_.size()));
  if (tied_ && tensor == embedding_) names.emplace_back(kOutputTensor);  // safetensors keeps either of the two names.
  return names;
}

std::shared_ptr<const Architecture> LanguageModel::fitted_to(const catalog::WeightFiles& weights) const {
  const std::optional<std::string> output = weights.find(kOutputTensor);
  std::optional<std::string> embedding = weights.find(embedding_);
  if (!embedding) embedding = weights.find(embedding_.substr(prefix_.size()));
  if (!tied_ || !output || !embedding || weights.open(*output).has_same_values(weights.open(*embedding)))
    return nullptr;
  return open_hub_model(config_.with_flag("tie_word_embeddings", false));
}

bool LanguageModel::is_redundant(const std::string& tensor) const {
  // Masks and frequencies that older versions of transformers saved.
  return tensor.ends_with(".attn.bias") || tensor.ends_with(".attn.masked_bias") ||
         tensor.ends_with("rotary_emb.inv_freq") || (tied_ && tensor.ends_with(kOutputTensor));
}

std::vector<CompanionFile> LanguageModel::companions() const { return companions_with_tokenizer(folder()); }

std::vector<CompanionFile> LanguageModel::companions_with_tokenizer(const std::filesystem::path& tokenizer) const {
  std::vector<CompanionFile> files{{kHubConfigFile, config_.for_saved_model()}};
  for (const std::string name : kCopiedHubFiles) {
    const std::filesystem::path path = (name == "generation_config.json" ? folder() : tokenizer) / name;
    if (sys::is_plain_file(path)) files.push_back({name, "", path});
  }
  return files;
}

std::vector<std::string> LanguageModel::remarks() const {
  const std::vector<std::string> unknown = config_.unasked_keys();
  if (unknown.empty()) return {};
  return {fmt::format("{} has keys that are no settings of a {} model, and are only copied: {}", kHubConfigFile,
                      family_, list_names(unknown))};
}

std::shared_ptr<const Architecture> open_hub_model(HubConfig config) {
  if (is_timm_config(config)) {
    // timm's other models have tensors or layers that differ from torchvision's.
    config.choice("architecture", {"resnet18"}, kOffloadAdvice);
    config.require_off({"model_args"});
    config.choice("global_pool", {"avg"});
    return find_vision_model(config.text("architecture", ""), config.folder(), read_timm_preset(config));
  }
  const std::vector<std::string> families{"gpt2", "llama", "mistral", "qwen2", "qwen3"};
  const size_t family = std::ranges::find(families, config.text("model_type", "")) - families.begin();
  if (family == families.size())
    config.refuse_setting("model_type",
                          fmt::format("use a model with {}, or {}", fmt::join(families, " or "), kOffloadAdvice));
  const std::string stem = std::array{"GPT2", "Llama", "Mistral", "Qwen2", "Qwen3"}[family];
  config.choice("architectures", {stem + (family == 0 ? "LMHeadModel" : "ForCausalLM"), stem + "Model"},
                kOffloadAdvice);
  return (family == 0 ? make_gpt2 : make_llama)(std::move(config));
}

}  // namespace spillway::models
