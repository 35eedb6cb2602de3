#include <fmt/format.h>
#include <cmath>

#include "apps/models/networks/hub_model.h"
#include "engine/nn/dense/activations.h"

namespace spillway::models {
namespace {

class Gpt2 final : public LanguageModel {
 public:
  explicit Gpt2(HubConfig config) : LanguageModel(std::move(config), true, "transformer.", "wte") {
    longest_context_ = config_.whole("max_position_embeddings", config_.whole("n_positions", 1024));
    if (width_ % heads_ != 0) config_.refuse_setting("n_head", "it must divide n_embd");
    // The first changes nothing in float32, and the others are for classifying.
    config_.pass_over({"reorder_and_upcast_attn", "n_ctx", "summary_activation", "summary_first_dropout",
                       "summary_proj_to_labels", "summary_type", "summary_use_proj"});
  }

  Signal forward(Layers& layers, Signal x, const Fit& /*fit*/) const override {
    const Embedding tokens = layers.table("transformer.wte", vocabulary_, width_, spread_);
    const Embedding places = layers.table("transformer.wpe", longest_context_, width_, spread_);
    const Signal ids = std::move(x);
    x = layers.embed(tokens, ids);
    x = layers.dropout(layers.add(x, layers.embed(places, layers.positions(ids))), embedding_dropout_);
    for (int64_t level = 0; level < depth_; ++level) {
      x = layers.block(x, [this, level](Layers& inner, const Signal& in) {
        const std::string name = fmt::format("transformer.h.{}.", level);
        const Signal attended = inner.add(in, attend(inner, name, in, level));
        return inner.add(attended, feed_forward(inner, name, attended));
      });
    }
    return read_out(layers, tokens, layers.layer_norm("transformer.ln_f", x, eps_));
  }

 private:
  Signal expand(Layers& layers, const std::string& name, const Signal& x, int64_t outputs,
                decltype(&nn::relu) activation = nullptr) const {
    return layers.linear(name, x, outputs,
                         {.spread = spread_, .layout = nn::WeightLayout::row_per_input, .activation = activation});
  }

  /// These start smaller, since all of them add up.
  Signal project_back(Layers& layers, const std::string& name, const Signal& x, bool ends_block = false) const {
    const DenseOptions options{.spread = spread_ / std::sqrt(2 * static_cast<float>(depth_)),
                               .layout = nn::WeightLayout::row_per_input,
                               .ends_block = ends_block};
    return layers.dropout(layers.linear(name, x, width_, options), residual_dropout_);
  }

  Signal attend(Layers& layers, const std::string& name, const Signal& x, int64_t level) const {
    const int64_t head_size = width_ / heads_;
    const float divisor = (scales_by_size_ ? std::sqrt(static_cast<float>(head_size)) : 1) *
                          static_cast<float>(scales_by_level_ ? level + 1 : 1);
    const Signal joined = expand(layers, name + "attn.c_attn", layers.layer_norm(name + "ln_1", x, eps_), 3 * width_);
    return project_back(
        layers, name + "attn.c_proj",
        layers.attention({joined},
                         {{}, heads_, heads_, head_size, 1 / divisor, static_cast<float>(attention_dropout_)}));
  }

  Signal feed_forward(Layers& layers, const std::string& name, const Signal& x) const {
    const Signal wide =
        expand(layers, name + "mlp.c_fc", layers.layer_norm(name + "ln_2", x, eps_), inner_, activation_);
    return project_back(layers, name + "mlp.c_proj", wide, true);
  }

  decltype(&nn::relu) read_activation() {
    constexpr std::array<decltype(&nn::relu), 7> kFunctions{nn::gelu_tanh, nn::gelu_tanh, nn::gelu_tanh, nn::gelu,
                                                            nn::relu,      nn::silu,      nn::silu};
    return kFunctions[config_.choice("activation_function",
                                     {"gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu", "relu", "silu", "swish"})];
  }

  // transformers takes the general names as aliases of GPT-2's own.
  int64_t vocabulary_ = config_.whole("vocab_size", 50257);
  int64_t width_ = config_.whole("hidden_size", config_.whole("n_embd", 768));
  int64_t depth_ = config_.whole("num_hidden_layers", config_.whole("n_layer", 12, kDepths), kDepths);
  int64_t heads_ = config_.whole("num_attention_heads", config_.whole("n_head", 12));
  int64_t inner_ = config_.whole("n_inner", 4 * width_);
  double eps_ = config_.real("layer_norm_epsilon", 1e-5);
  double embedding_dropout_ = config_.real("embd_pdrop", 0.1, kFraction);
  double attention_dropout_ = config_.real("attn_pdrop", 0.1, kFraction);
  double residual_dropout_ = config_.real("resid_pdrop", 0.1, kFraction);
  bool scales_by_size_ = config_.flag("scale_attn_weights", true);
  bool scales_by_level_ = config_.flag("scale_attn_by_inverse_layer_idx", false);
  decltype(&nn::relu) activation_ = read_activation();
};

}  // namespace

std::shared_ptr<const Architecture> make_gpt2(HubConfig config) { return std::make_shared<Gpt2>(std::move(config)); }

}  // namespace spillway::models
