#include <fmt/format.h>
#include <cmath>
#include <numbers>

#include "apps/models/networks/hub_model.h"

namespace spillway::models {
namespace {

/// Llama 3 slows the frequencies whose waves are longer than the context that it was first trained on.
void stretch_long_waves(HubConfig& rope, double factor, int64_t longest_context, std::vector<float>& frequencies) {
  const double low = rope.real("low_freq_factor", 1);
  const double high = rope.real("high_freq_factor", 4);
  if (high <= low) rope.refuse_setting("high_freq_factor", "it must exceed low_freq_factor");
  const auto original = static_cast<double>(rope.whole("original_max_position_embeddings", longest_context));
  for (float& frequency : frequencies) {
    const double turns = original * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }
}

/// transformers 4 calls the object rope_scaling and keeps the base beside it; version 5 has both in rope_parameters.
std::vector<float> read_rotary_frequencies(HubConfig& config, int64_t head_size, int64_t longest_context) {
  config.pass_over({"rope_parameters"});
  HubConfig rope = config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  for (HubConfig* holder : {&config, &rope}) {
    if (holder->real("partial_rotary_factor", 1) != 1)
      holder->refuse_setting("partial_rotary_factor", "use a model with 1");
  }
  const auto base = static_cast<float>(rope.real("rope_theta", config.real("rope_theta", 10000)));
  std::vector<float> frequencies;
  for (int64_t i = 0; i < head_size; i += 2)
    frequencies.push_back(1 / std::pow(base, static_cast<float>(i) / static_cast<float>(head_size)));

  const std::vector<std::string> kinds{"default", "linear", "llama3"};
  rope.pass_over({"type"});
  const std::string& kind = kinds[rope.choice(rope.has("rope_type") ? "rope_type" : "type", kinds)];
  const double factor = kind == "default" ? 1 : rope.real("factor", 1);
  if (kind == "llama3") {
    stretch_long_waves(rope, factor, longest_context, frequencies);
  } else {
    for (float& frequency : frequencies) frequency /= static_cast<float>(factor);
  }
  for (const std::string& key : rope.unasked_keys()) rope.refuse_setting(key, "use a model without it");
  return frequencies;
}

/// What transformers takes for keys that a config lacks.
struct FamilyDefaults {
  int64_t vocabulary;
  int64_t inner;
  int64_t context;
  int64_t key_heads;  ///< Zero for as many as there are heads.
  int64_t window;     ///< Zero for a family that has none.

  static FamilyDefaults of(const std::string& family) {
    if (family == "mistral") return {32000, 14336, 131072, 8, 4096};
    return family.starts_with("qwen") ? FamilyDefaults{151936, 22016, 32768, 32, 0}
                                      : FamilyDefaults{32000, 11008, 2048, 0, 0};
  }
};

class Llama final : public LanguageModel {
 public:
  explicit Llama(HubConfig config) : LanguageModel(std::move(config), false, "model.", "embed_tokens") {
    longest_context_ = config_.whole("max_position_embeddings", defaults_.context);
    attention_.heads = config_.whole("num_attention_heads", 32);
    const bool groups = defaults_.key_heads > 0 && !config_.is_null("num_key_value_heads") &&
                        attention_.heads % defaults_.key_heads == 0;
    attention_.key_heads = config_.whole("num_key_value_heads", groups ? defaults_.key_heads : attention_.heads);
    attention_.head_size = config_.whole("head_dim", family_ == "qwen3" ? 128 : width_ / attention_.heads);
    if (attention_.heads % attention_.key_heads != 0)
      config_.refuse_setting("num_key_value_heads", "it must divide num_attention_heads");
    if (attention_.head_size % 2 != 0 || attention_.head_size == 0)
      config_.refuse_setting("head_dim", "heads must have an even size");
    attention_.scale = 1 / std::sqrt(static_cast<float>(attention_.head_size));
    attention_.has_far_keys = attention_biased_ || family_.starts_with("qwen");
    attention_.dropout = static_cast<float>(config_.real("attention_dropout", 0, kFraction));
    attention_.rotary_frequencies = read_rotary_frequencies(config_, attention_.head_size, longest_context_);

    config_.choice("hidden_act", {"silu", "swish"});
    config_.choice("layer_types", {"full_attention"});
    config_.require_off({"use_sliding_window", "rope_interleaved", "use_mrope", "num_local_experts",
                         "attn_logit_softcapping", "final_logit_softcapping"});
    config_.pass_over({"pretraining_tp", "is_llama_config", "max_window_layers", "sliding_window"});
    if (defaults_.window > 0 && !config_.is_null("sliding_window"))
      attention_.window = config_.whole("sliding_window", defaults_.window);
    if (const int64_t pad = config_.whole("pad_token_id", vocabulary_, kAnyNumber); pad < vocabulary_)
      padding_ = pad < 0 ? pad + vocabulary_ : pad;
  }

  Signal forward(Layers& layers, Signal x, const Fit& /*fit*/) const override {
    const Embedding tokens = layers.table("model.embed_tokens", vocabulary_, width_, spread_);
    x = layers.embed(tokens, x, padding_);
    for (int64_t level = 0; level < depth_; ++level) {
      x = layers.block(x, [this, name = fmt::format("model.layers.{}.", level)](Layers& inner, const Signal& in) {
        const Signal attended =
            inner.add(in, attend(inner, name + "self_attn.", inner.rms_norm(name + "input_layernorm", in, eps_)));
        return inner.add(attended, feed_forward(inner, name + "mlp.",
                                                inner.rms_norm(name + "post_attention_layernorm", attended, eps_)));
      });
    }
    return read_out(layers, tokens, layers.rms_norm("model.norm", x, eps_));
  }

 private:
  Signal attend(Layers& layers, const std::string& name, const Signal& x) const {
    const auto project = [&](const char* part, int64_t heads) {
      return layers.linear(name + part, x, heads * attention_.head_size,
                           {attention_biased_ || family_ == "qwen2", spread_});
    };
    const auto normalize = [&](const char* part, const Signal& heads) {
      return family_ == "qwen3" ? layers.rms_norm_of_heads(name + part, heads, attention_.head_size, eps_) : heads;
    };
    const Signal mixed = layers.attention(
        {normalize("q_norm", project("q_proj", attention_.heads)),
         normalize("k_norm", project("k_proj", attention_.key_heads)), project("v_proj", attention_.key_heads)},
        attention_);
    return layers.linear(name + "o_proj", mixed, width_, {attention_biased_, spread_});
  }

  Signal feed_forward(Layers& layers, const std::string& name, const Signal& x) const {
    const DenseOptions options{mlp_biased_, spread_};
    const Signal gate = layers.linear(name + "gate_proj", x, inner_, options);
    const Signal up = layers.linear(name + "up_proj", x, inner_, options);
    return layers.gated_linear(name + "down_proj", gate, up, width_,
                               {.biased = mlp_biased_, .spread = spread_, .ends_block = true});
  }

  FamilyDefaults defaults_ = FamilyDefaults::of(family_);
  int64_t vocabulary_ = config_.whole("vocab_size", defaults_.vocabulary);
  int64_t width_ = config_.whole("hidden_size", 4096);
  int64_t inner_ = config_.whole("intermediate_size", defaults_.inner);
  int64_t depth_ = config_.whole("num_hidden_layers", 32, kDepths);
  double eps_ = config_.real("rms_norm_eps", 1e-6);
  bool attention_biased_ = (family_ == "llama" || family_ == "qwen3") && config_.flag("attention_bias", false);
  bool mlp_biased_ = family_ == "llama" && config_.flag("mlp_bias", false);
  nn::Attention attention_;
  std::optional<int64_t> padding_;
};

}  // namespace

std::shared_ptr<const Architecture> make_llama(HubConfig config) { return std::make_shared<Llama>(std::move(config)); }

}  // namespace spillway::models
