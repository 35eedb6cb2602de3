#include "apps/models/networks/layer_syntax.h"

#include <fmt/ranges.h>
#include <map>
#include <sstream>

#include "apps/models/networks/architecture.h"
#include "engine/core/refusal.h"
#include "engine/nn/dense/activation.h"

namespace spillway::models {
namespace {

constexpr Bounds kWindowSizes{"from 1 to 1024", 1, 1024};

bool has_filters(const Layer& layer) { return layer.type.numbers == LayerType::Numbers::width_and_window; }

/// An example of each number that follows a layer's name.
std::vector<std::string> example_numbers(LayerType::Numbers numbers) {
  using enum LayerType::Numbers;
  if (numbers == width_and_window) return {"32", "3"};
  if (numbers == none) return {};
  return {numbers == width ? "128" : (numbers == window ? "2" : "0.2")};
}

void read_numbers(Layer& layer, const std::vector<std::string>& numbers) {
  using enum LayerType::Numbers;
  const LayerType::Numbers kind = layer.type.numbers;
  if (kind == width || kind == width_and_window) layer.width = parse_whole(numbers[0], kWidths);
  if (kind == rate) layer.rate = parse_real(numbers[0], {kFraction.description, 0, 1 - 1e-6});
  if (kind != window && kind != width_and_window) return;
  layer.window.size = static_cast<int32_t>(parse_whole(numbers.back(), kWindowSizes));
  layer.window.stride = has_filters(layer) ? 1 : layer.window.size;
}

int32_t parse_pad(const Layer& layer, const std::string& value) {
  const Window2d& window = layer.window;
  if (value == "valid") return 0;
  if (value == "same") {
    if (window.size % 2 == 1 && window.stride == 1) return window.size / 2;
    refuse("pad=same needs an odd size and a stride of 1; give the padding as a number");
  }
  const int32_t most = has_filters(layer) ? window.size - 1 : window.size / 2;
  const std::string range = fmt::format("from 0 to {} for this window", most);
  return static_cast<int32_t>(parse_whole(value, {range.c_str(), 0, static_cast<double>(most)}));
}

}  // namespace

std::vector<std::string> layer_names() {
  std::vector<std::string> names = Registered<LayerType>::names();
  std::ranges::copy(Registered<nn::Activation>::names(), std::back_inserter(names));
  return names;
}

LayerType layer_type(const std::string& name) {
  if (name == "softmax") refuse("leave softmax out, since cross-entropy and predict apply it themselves");
  for (const LayerType& type : Registered<LayerType>::all()) {
    if (type.name == name || contains(type.other_names, name)) return type;
  }
  const nn::Activation& activation =
      *Registered<nn::Activation>::find(layer_names()[parse_choice(name, layer_names())]);
  return {activation.name, [&activation](Layers& layers, const Layer&, const std::string&, const Signal& x) {
            return layers.activate(activation.apply, x);
          }};
}

Layer parse_layer(const std::string& text) {
  std::istringstream words(text);
  std::string name;
  words >> name;
  Layer layer{layer_type(name)};
  const std::vector<std::string> examples = example_numbers(layer.type.numbers);
  std::vector<std::string> numbers;
  std::map<size_t, std::string> settings;  // In the order of the type's, since the padding depends on the stride.
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || layer.type.settings.empty()) {
      numbers.push_back(word);
    } else {
      settings[parse_choice(word.substr(0, equals), layer.type.settings)] = word.substr(equals + 1);
    }
  }
  if (numbers.size() != examples.size()) {
    if (examples.empty()) refuse(name + " takes no number; put a comma between layers");
    refuse("write {}, as in '{} {}', and put a comma between layers",
           examples.size() == 1 ? "one number" : "the number of filters and their size", name,
           fmt::join(examples, " "));
  }
  read_numbers(layer, numbers);
  for (const auto& [place, value] : settings) {
    const std::string& setting = layer.type.settings[place];
    if (setting == "stride") layer.window.stride = static_cast<int32_t>(parse_whole(value, kWindowSizes));
    if (setting.starts_with("pad")) layer.window.pad = parse_pad(layer, value);
    if (setting == "groups") layer.groups = parse_whole(value, kWidths);
    if (setting == "bias") layer.biased = parse_choice(value, {"false", "true", "0", "1"}) % 2 == 1;
  }
  return layer;
}

std::string format_layer(const Layer& layer) {
  std::string text = layer.type.name;
  if (layer.width > 0) text += fmt::format(" {}", layer.width);
  if (layer.type.numbers == LayerType::Numbers::rate) text += fmt::format(" {}", layer.rate);
  if (const Window2d& window = layer.window; window.size > 0) {
    text += fmt::format(" {}", window.size);
    if (window.stride != (has_filters(layer) ? 1 : window.size)) text += fmt::format(" stride={}", window.stride);
    if (window.pad > 0) text += fmt::format(" pad={}", window.pad);
  }
  if (layer.groups > 1) text += fmt::format(" groups={}", layer.groups);
  return layer.biased ? text : text + " bias=false";
}

}  // namespace spillway::models
