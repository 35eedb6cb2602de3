#include "apps/models/networks/vision.h"

#include <fmt/format.h>
#include <array>

#include "engine/core/lists.h"
#include "engine/core/text.h"
#include "engine/nn/dense/activations.h"

namespace spillway::models {
namespace {

constexpr nn::Clamp kRelu{.least = 0};
constexpr nn::Clamp kRelu6{.least = 0, .most = 6};
constexpr DenseOptions kNarrowStart{.spread = 0.01F};

Signal vgg16(Layers& layers, Signal x, int64_t classes) {
  int index = 0;
  for (const auto& [filters, repeats] : {std::pair{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (int repeat = 0; repeat < repeats; ++repeat, index += 2) {
      x = layers.convolution(fmt::format("features.{}", index), x, filters, {.size = 3, .pad = 1}, {.he_start = true});
      x = layers.activate(nn::relu, x);
    }
    x = layers.max_pool(x, {.size = 2, .stride = 2});
    ++index;
  }
  x = layers.flatten(layers.adaptive_pool(x, 7));
  for (const char* name : {"classifier.0", "classifier.3"})
    x = layers.dropout(layers.activate(nn::relu, layers.linear(name, x, 4096, kNarrowStart)), 0.5);
  return layers.linear("classifier.6", x, classes, kNarrowStart);
}

/// A convolution without bias that is padded to keep the size, and its batch norm.
struct Stage {
  std::string convolution;
  std::string norm;
  int64_t filters;
  int32_t size;
  int32_t stride = 1;
  nn::Clamp clamp{};
  int64_t groups = 1;

  Signal operator()(Layers& layers, const Signal& x) const {
    return layers.batch_norm(
        norm, layers.convolution(convolution, x, filters, {size, stride, size / 2}, {groups, false, true}), clamp);
  }
};

Signal residual_block(Layers& layers, const std::string& name, Signal x, int64_t filters) {
  const int32_t stride = filters == x.shape.channels ? 1 : 2;
  Signal y = Stage{name + "conv1", name + "bn1", filters, 3, stride, kRelu}(layers, x);
  y = Stage{name + "conv2", name + "bn2", filters, 3}(layers, y);
  if (stride > 1) x = Stage{name + "downsample.0", name + "downsample.1", filters, 1, stride}(layers, x);
  return layers.activate(nn::relu, layers.add(x, y));
}

Signal resnet18(Layers& layers, Signal x, int64_t classes) {
  x = layers.max_pool(Stage{"conv1", "bn1", 64, 7, 2, kRelu}(layers, x), {.size = 3, .stride = 2, .pad = 1});
  for (int level = 1; level <= 4; ++level) {
    for (const int block : {0, 1}) x = residual_block(layers, fmt::format("layer{}.{}.", level, block), x, 32 << level);
  }
  return layers.linear("fc", layers.flatten(layers.adaptive_pool(x, 1)), classes);
}

Signal inverted_block(Layers& layers, int index, const Signal& x, int64_t filters, int32_t stride) {
  const int expands = index > 1 ? 1 : 0;
  const int64_t wide = x.shape.channels * (expands == 1 ? 6 : 1);
  const auto name = [&](int part, const char* rest = "") {
    return fmt::format("features.{}.conv.{}{}", index, part, rest);
  };
  Signal y = expands == 1 ? Stage{name(0, ".0"), name(0, ".1"), wide, 1, 1, kRelu6}(layers, x) : x;
  y = Stage{name(expands, ".0"), name(expands, ".1"), wide, 3, stride, kRelu6, wide}(layers, y);
  y = Stage{name(expands + 1), name(expands + 2), filters, 1}(layers, y);
  return stride == 1 && filters == x.shape.channels ? layers.add(x, y) : y;
}

Signal mobilenet_v2(Layers& layers, Signal x, int64_t classes) {
  struct Level {
    int64_t filters;
    int blocks;
    int32_t stride;
  };
  x = Stage{"features.0.0", "features.0.1", 32, 3, 2, kRelu6}(layers, x);
  int index = 1;
  for (const Level& level :
       {Level{16, 1, 1}, {24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
    for (int block = 0; block < level.blocks; ++block)
      x = inverted_block(layers, index++, x, level.filters, block == 0 ? level.stride : 1);
  }
  x = Stage{"features.18.0", "features.18.1", 1280, 1, 1, kRelu6}(layers, x);
  return layers.linear("classifier.1", layers.dropout(layers.flatten(layers.adaptive_pool(x, 1)), 0.2), classes,
                       kNarrowStart);
}

struct Recipe {
  const char* name;
  Signal (*forward)(Layers&, Signal, int64_t classes);
  int64_t resize;  ///< For torchvision's default weights.
};

constexpr std::array kRecipes{Recipe{"vgg16", vgg16, 256}, Recipe{"resnet18", resnet18, 256},
                              Recipe{"mobilenet_v2", mobilenet_v2, 232}};

class VisionModel final : public Architecture {
 public:
  VisionModel(const Recipe& recipe, std::filesystem::path folder, const ImagePreset& preset)
      : recipe_(recipe), folder_(std::move(folder)), preset_(preset) {}

  InputKind input() const override { return InputKind::images; }
  std::string describe(const Fit& /*fit*/) const override { return recipe_.name; }
  Signal forward(Layers& layers, Signal x, const Fit& fit) const override {
    return recipe_.forward(layers, std::move(x), fit.outputs);
  }
  std::optional<ImagePreset> preset() const override { return preset_; }
  std::filesystem::path folder() const override { return folder_; }

 private:
  Recipe recipe_;
  std::filesystem::path folder_;
  ImagePreset preset_;
};

}  // namespace

std::vector<std::string> vision_model_names() {
  return collect(kRecipes, [&](const Recipe& recipe) { return std::string(recipe.name); });
}

std::shared_ptr<const Architecture> find_vision_model(const std::string& name, const std::filesystem::path& folder,
                                                      const std::optional<ImagePreset>& preset) {
  for (const Recipe& recipe : kRecipes) {
    if (lower_case(name, "-_") != lower_case(recipe.name, "_")) continue;
    return std::make_shared<VisionModel>(recipe, folder, preset.value_or(ImagePreset{.images = {recipe.resize}}));
  }
  return nullptr;
}

}  // namespace spillway::models
