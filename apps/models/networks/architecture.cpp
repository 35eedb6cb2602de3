#include "apps/models/networks/architecture.h"

#include <fmt/ranges.h>

#include "apps/models/networks/layer_list.h"
#include "apps/models/networks/vision.h"
#include "engine/core/refusal.h"

namespace spillway::models {

std::shared_ptr<const Architecture> parse_architecture(const std::string& text) {
  if (std::shared_ptr<const Architecture> named = find_vision_model(text)) return named;
  if (text.find_first_of(" ,:") != std::string::npos || is_layer_name(text)) return parse_layer_list(text);
  refuse(
      "``model='{}'`` is neither a folder nor a known model; {}give {}, the folder of a Hugging Face "
      "model or its name as owner/model, mlp:128,64 or a list such as \"flatten, linear 128, relu, linear 10\"",
      text, suggest(text, vision_model_names()), fmt::join(vision_model_names(), ", "));
}

std::optional<ModelFolder> folder_named_by(const std::string& text) {
  // A folder of results may well be called resnet18.
  return find_vision_model(text) ? std::nullopt : find_model_folder(text);
}

}  // namespace spillway::models
