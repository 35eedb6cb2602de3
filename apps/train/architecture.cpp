#include "apps/train/architecture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <utility>

#include "apps/job/option_table.h"
#include "engine/core/error.h"

namespace spillway {
namespace {

using Kind = Layer::Kind;

/// Class numbers travel as floats, which hold no more than this exactly.
constexpr Bounds kWidths{"from 1 to 16777216", 1, 1 << 24};

/// In the order of `Layer::Kind`.
std::vector<std::string> layer_names() { return {"flatten", "linear", "relu", "gelu", "tanh", "sigmoid", "dropout"}; }

Layer parse_layer(const std::string& text) {
  std::istringstream words(text);
  std::string name;
  std::string argument;
  std::string extra;
  words >> name >> argument >> extra;
  if (name == "softmax") throw InputError("leave softmax out, since cross-entropy and predict apply it themselves");
  Layer layer{static_cast<Kind>(parse_choice(name == "dense" ? "linear" : name, layer_names()))};
  const bool takes_number = layer.kind == Kind::linear || layer.kind == Kind::dropout;
  if (!takes_number && !argument.empty()) throw InputError(name + " takes no number; put a comma between layers");
  if (takes_number && (argument.empty() || !extra.empty())) {
    throw InputError(fmt::format("write one number, as in '{} {}', and put a comma between layers", name,
                                 layer.kind == Kind::linear ? "128" : "0.2"));
  }
  if (layer.kind == Kind::linear) layer.width = parse_whole(argument, kWidths);
  if (layer.kind == Kind::dropout) layer.rate = parse_real(argument, {kFraction.description, 0, 1 - 1e-6});
  return layer;
}

}  // namespace

Architecture::Architecture(const std::string& text) {
  std::string lower;
  for (const unsigned char letter : text) lower += static_cast<char>(std::tolower(letter));
  constexpr std::string_view kMlp = "mlp:";
  const bool is_mlp = lower.starts_with(kMlp);
  if (const size_t colon = lower.find(':'); !is_mlp && (colon != std::string::npos || lower.starts_with("mlp"))) {
    throw InputError(
        fmt::format("--model '{}' is not understood; write it like mlp:128,64 or \"flatten, linear 128, "
                    "relu, linear 10\"",
                    text));
  }
  if (is_mlp) layers_.push_back({Kind::flatten});
  for (const std::string& part : split_list(is_mlp ? lower.substr(kMlp.size()) : lower)) {
    try {
      layers_.push_back(is_mlp ? Layer{.kind = Kind::linear, .width = parse_whole(part, kWidths)} : parse_layer(part));
    } catch (const InputError& error) {
      throw InputError(fmt::format("--model, at '{}': {}", part, error.what()));
    }
    if (is_mlp) layers_.push_back({Kind::relu});
  }
  if (is_mlp) layers_.push_back({Kind::linear});
  if (std::none_of(layers_.begin(), layers_.end(), [](const Layer& layer) { return layer.kind == Kind::linear; })) {
    throw InputError("--model has nothing to train; add a layer such as 'linear 10'");
  }
}

void Architecture::fit(const Shape& sample_shape, int64_t outputs) {
  int64_t width = element_count(sample_shape);
  bool flat = sample_shape.empty() || sample_shape.back() == width;
  for (Layer& layer : layers_) {
    flat = flat || layer.kind == Kind::flatten;
    if (layer.kind != Kind::linear) continue;
    if (!flat) {
      throw InputError(
          fmt::format("each sample has the shape {}, and linear needs a flat one; begin --model with 'flatten, '",
                      format_shape(sample_shape)));
    }
    if (layer.width == 0) layer.width = outputs;
    layer.inputs = std::exchange(width, layer.width);
  }
}

int64_t Architecture::outputs() const {
  return std::find_if(layers_.rbegin(), layers_.rend(), [](const Layer& layer) { return layer.kind == Kind::linear; })
      ->width;
}

int64_t Architecture::parameter_count() const {
  int64_t count = 0;
  for (const Layer& layer : layers_) count += (layer.inputs + 1) * layer.width;
  return count;
}

std::string Architecture::describe() const {
  std::string text;
  for (const Layer& layer : layers_) {
    text += (text.empty() ? "" : ", ") + layer_names()[static_cast<size_t>(layer.kind)];
    if (layer.kind == Kind::linear) text += fmt::format(" {}", layer.width);
    if (layer.kind == Kind::dropout) text += fmt::format(" {}", layer.rate);
  }
  return text;
}

}  // namespace spillway
