#pragma once

#include "apps/models/networks/hub_config.h"

namespace spillway::models {

inline constexpr Bounds kDepths{"from 1 to 10000", 1, 10000};

/// These go from the folder that a language model starts from to that of the result.
inline constexpr std::array kCopiedHubFiles{"generation_config.json",  "tokenizer.json",    "tokenizer_config.json",
                                            "tokenizer.model",         "vocab.json",        "merges.txt",
                                            "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"};

/// What the language models that a Hugging Face folder describes have in common.
class LanguageModel : public Architecture {
 public:
  InputKind input() const final { return InputKind::tokens; }
  std::string describe(const Fit& /*fit*/) const final { return family_; }
  int64_t longest_context() const final { return longest_context_; }
  std::filesystem::path folder() const final { return config_.folder(); }
  std::vector<std::string> names_for(const std::string& tensor) const final;
  std::shared_ptr<const Architecture> fitted_to(const catalog::WeightFiles& weights) const final;
  bool is_redundant(const std::string& tensor) const final;
  std::vector<CompanionFile> companions() const final;
  std::vector<std::string> remarks() const final;

  /// The same, with the tokenizer of another folder.
  std::vector<CompanionFile> companions_with_tokenizer(const std::filesystem::path& tokenizer) const;

 protected:
  /// Published weights may leave `prefix` out of their names. `embedding` follows it.
  LanguageModel(HubConfig config, bool ties_by_default, std::string prefix, const std::string& embedding);

  /// The logits, from the last hidden state.
  Signal read_out(Layers& layers, const Embedding& embedding, const Signal& x) const;

  HubConfig config_;
  std::string family_;
  std::string prefix_;
  std::string embedding_;  ///< The name of its tensor.
  bool tied_;
  float spread_;  ///< Of the initial weights.
  int64_t longest_context_ = 0;
};

std::shared_ptr<const Architecture> make_gpt2(HubConfig config);
/// Also for Mistral, Qwen2 and Qwen3. They differ in biases, defaults, Mistral's sliding window and Qwen3's norms of
/// heads.
std::shared_ptr<const Architecture> make_llama(HubConfig config);

/// A language model, or an image model of timm's. Throws `InputError`, naming whatever is not supported.
std::shared_ptr<const Architecture> open_hub_model(HubConfig config);

}  // namespace spillway::models
