#include "apps/models/networks/timm_preset.h"

#include <algorithm>
#include <cmath>

namespace spillway::models {
namespace {

void read_colours(HubConfig& settings, const char* key, Bounds bounds, std::array<float, 3>& colours) {
  const std::vector<double> numbers = settings.reals(key, bounds);
  if (numbers.empty()) return;
  if (numbers.size() != 1 && numbers.size() != colours.size())
    settings.refuse_setting(key, "it must have one number or three");
  for (size_t colour = 0; colour < colours.size(); ++colour)
    colours[colour] = static_cast<float>(numbers[std::min(colour, numbers.size() - 1)]);
}

}  // namespace

bool is_timm_config(HubConfig& config) { return !config.has("model_type") && config.has("architecture"); }

ImagePreset read_timm_preset(HubConfig& config) {
  // Before timm 0.8, the settings stood beside the architecture's name.
  HubConfig settings = config.has("pretrained_cfg") ? config.section("pretrained_cfg") : config;
  ImagePreset preset;
  if (const std::vector<double> size = settings.reals("input_size", {"from 1 to 16384", 1, 16384}); !size.empty()) {
    if (size.size() != 3 || size[1] != size[2]) settings.refuse_setting("input_size", "use a model for square images");
    preset.side = static_cast<int64_t>(size[1]);
  }
  preset.crop_pct = settings.real("crop_pct", 0.875, {"from 0.25 to 1", 0.25, 1});
  preset.images.resize = static_cast<int64_t>(std::floor(static_cast<double>(preset.side) / preset.crop_pct));
  preset.images.squash = settings.choice("crop_mode", {"center", "squash"}) == 1;
  preset.images.bicubic = settings.choice("interpolation", {"bicubic", "bilinear"}) == 0;
  read_colours(settings, "mean", kAnyNumber, preset.colours.means);
  read_colours(settings, "std", kPositive, preset.colours.spreads);
  return preset;
}

}  // namespace spillway::models
