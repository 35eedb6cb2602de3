#include "apps/models/networks/layer_list.h"

#include "apps/models/networks/layer_syntax.h"
#include "engine/core/refusal.h"
#include "engine/core/text.h"
#include "engine/nn/dense/activations.h"

namespace spillway::models {
namespace {

class LayerList final : public Architecture {
 public:
  explicit LayerList(std::vector<Layer> layers) : layers_(std::move(layers)) {}

  InputKind input() const override {
    for (const Layer& layer : layers_) {
      if (layer.type.needs_images) return InputKind::images;
      if (layer.is("flatten") || layer.is("linear")) break;
    }
    return InputKind::rows;
  }

  std::string describe(const Fit& fit) const override {
    std::string text;
    for (const Layer& layer : layers_) text += (text.empty() ? "" : ", ") + format_layer(fitted(layer, fit));
    return text;
  }

  Signal forward(Layers& layers, Signal x, const Fit& fit) const override {
    require_flattened(fit.sample_shape);
    for (size_t index = 0; index < layers_.size(); ++index) {
      const Layer& layer = layers_[index];
      const bool is_last = index + 1 == layers_.size();
      if (is_last && layer.is("sigmoid") && fit.loss_has_sigmoid) break;
      const bool has_relu = !is_last && layers_[index + 1].is("relu");
      try {
        if (layer.is("batchnorm") && has_relu) {
          x = layers.batch_norm(std::to_string(index++), x, {.least = 0});
        } else if (layer.is("linear") && has_relu) {
          x = layers.linear(std::to_string(index++), x, fitted(layer, fit).width,
                            {.biased = layer.biased, .activation = nn::relu});
        } else {
          x = layer.type.apply(layers, fitted(layer, fit), std::to_string(index), x);
        }
      } catch (const InputError& error) {
        if (x.variable.value) throw;  // After the survey, it comes from the engine.
        refuse("``model``, at '{}' (layer {}): {}", format_layer(layer), index, error.message());
      }
    }
    if (x.is_image) refuse("``model`` ends in images; end it with 'flatten' and a layer such as 'linear 10'");
    return x;
  }

 private:
  static Layer fitted(Layer layer, const Fit& fit) {
    if (layer.is("linear") && layer.width == 0) layer.width = fit.outputs;
    return layer;
  }

  /// PyTorch would work along one axis alone, so the saved model would mean something else there.
  void require_flattened(const Shape& sample) const {
    if (input() == InputKind::images || sample.empty() || sample.back() == element_count(sample)) return;
    for (const Layer& layer : layers_) {
      if (layer.is("flatten")) return;
      if (!layer.type.needs_flat_samples) continue;
      refuse("each sample has the shape {}, and {} needs a flat one; begin ``model`` with 'flatten, '",
             format_shape(sample), layer.type.name);
    }
  }

  std::vector<Layer> layers_;
};

}  // namespace

bool is_layer_name(const std::string& word) {
  const std::vector<std::string> names = layer_names();
  return contains(names, lower_case(word));
}

std::shared_ptr<const Architecture> parse_layer_list(const std::string& text) {
  const std::string lower = lower_case(text);
  constexpr std::string_view kMlp = "mlp:";
  const bool is_mlp = lower.starts_with(kMlp);
  if (!is_mlp && (lower.find(':') != std::string::npos || lower.starts_with("mlp"))) {
    refuse("``model='{}'`` is not understood; write it like mlp:128,64 or \"flatten, linear 128, relu, linear 10\"",
           text);
  }
  std::vector<Layer> layers;
  if (is_mlp) layers.push_back({layer_type("flatten")});
  for (const std::string& part : split_list(is_mlp ? lower.substr(kMlp.size()) : lower)) {
    try {
      layers.push_back(is_mlp ? Layer{layer_type("linear"), parse_whole(part, kWidths)} : parse_layer(part));
    } catch (const InputError& error) {
      refuse("``model``, at '{}': {}", part, error.message());
    }
    if (is_mlp) layers.push_back({layer_type("relu")});
  }
  if (is_mlp) layers.push_back({layer_type("linear")});
  if (!is_mlp && std::ranges::none_of(layers, [](const Layer& layer) { return layer.width > 0; }))
    refuse("``model`` has nothing to train; add a layer such as 'linear 10'");
  return std::make_shared<LayerList>(std::move(layers));
}

}  // namespace spillway::models
